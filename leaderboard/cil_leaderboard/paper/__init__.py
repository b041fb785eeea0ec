"""Writes the tables that go into a paper: table.tex, table.md, table.html and leaderboard.tex."""
