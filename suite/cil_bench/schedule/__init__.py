"""Decides who trains what next: it holds the searches, the coordinator and the executors."""
