"""Errors, hashing, locks and files: what every other package may use."""
