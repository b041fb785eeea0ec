"""Turns an output folder's records into CSV tables, figures, the leaderboard and specs that repeat the study."""
