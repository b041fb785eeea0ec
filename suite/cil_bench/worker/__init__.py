"""Turns one job into a stream of events, wherever it runs."""
