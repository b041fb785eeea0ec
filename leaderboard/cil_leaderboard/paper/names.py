"""Writes the cell that names a method in the table for a paper."""

from cil_leaderboard.inputs.details import Name
from cil_leaderboard.paper.style import PaperStyle
from cil_leaderboard.tables.cells import Cell
from cil_leaderboard.tables.escaping import latex


def name_cell(name: Name, style: PaperStyle, marks: str = "") -> Cell:
    """Returns the name followed by its `marks`, and in LaTeX by its citations if the style asks for them."""
    in_latex = (name.latex or latex(name.text)) + latex(marks)
    if style.cites and name.citations:
        in_latex += rf"~\cite{{{','.join(name.citations)}}}"
    return Cell(name.text + marks, latex=in_latex)
