"""Writes the table for a paper in three formats, and the whole leaderboard in LaTeX."""

from cil_leaderboard.inputs.details import PaperFacts
from cil_leaderboard.paper.paper_table import paper_table
from cil_leaderboard.paper.style import PaperStyle
from cil_leaderboard.tables.standings import Standings
from cil_leaderboard.tables.templating import render

PAPER_FILES = ("leaderboard.tex", "table.tex", "table.md", "table.html")


def paper_files(standings: Standings, style: PaperStyle, facts: PaperFacts) -> dict[str, str]:
    """Returns the text of each file by its name."""
    table = paper_table(standings, style, facts)
    return {name: render("cil_leaderboard.paper", name, board=standings, paper=table) for name in PAPER_FILES}
