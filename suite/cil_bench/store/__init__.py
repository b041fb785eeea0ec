"""Keeps things on disk: a study's output folder with its records and checkpoints, and the shared `cache/`."""
