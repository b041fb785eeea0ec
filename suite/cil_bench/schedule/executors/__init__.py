"""Runs the same jobs in either of two ways: through Ray Tune, or one by one in this process."""
