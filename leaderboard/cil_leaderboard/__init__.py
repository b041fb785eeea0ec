"""Turns a table of results into a leaderboard. It needs pandas, and neither torch nor the suite."""

from cil_leaderboard.board import FILES, Leaderboard
from cil_leaderboard.inputs.details import Pictures
from cil_leaderboard.inputs.metrics import RANKABLE, RANKED_BY
from cil_leaderboard.paper.style import PaperStyle
from cil_leaderboard.tables.escaping import to_csv
from cil_leaderboard.tables.wording import describe_split

__all__ = ["FILES", "RANKABLE", "RANKED_BY", "Leaderboard", "PaperStyle", "Pictures", "describe_split", "to_csv"]
