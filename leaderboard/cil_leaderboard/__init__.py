"""Turns a table of results into a leaderboard. It needs pandas, and neither torch nor the suite."""

from cil_leaderboard.board import Leaderboard
from cil_leaderboard.escaping import to_csv

__all__ = ["Leaderboard", "to_csv"]
