"""What is kept on disk: the output folder with its records, checkpoints, and the caches that trials read."""
