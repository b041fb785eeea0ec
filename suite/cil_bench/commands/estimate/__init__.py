"""What a study will cost on this machine, from a dry run of each method."""
