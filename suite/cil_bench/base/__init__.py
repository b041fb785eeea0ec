"""Errors, wording, hashing, locks and files, which every other package may use."""
