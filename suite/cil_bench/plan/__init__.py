"""Turns a spec into the settings, methods and trials that it asks for, starting at `planner.py`. It needs no torch."""
