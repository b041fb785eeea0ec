"""Writes the leaderboard for reading on a screen: index.html with its scripts, and leaderboard.md."""
