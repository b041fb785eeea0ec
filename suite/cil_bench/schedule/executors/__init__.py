"""Two ways to run the same jobs: through Ray Tune, or one by one in this process."""
