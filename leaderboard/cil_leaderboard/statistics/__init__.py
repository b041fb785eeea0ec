"""Computes the numbers: means and intervals over seeds, ranks, and paired tests."""
