"""From a plan to result files: scheduling, search, storage and tracking."""
