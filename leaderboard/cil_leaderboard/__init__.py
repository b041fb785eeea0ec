"""Turns a table of results into a leaderboard. It needs pandas, and neither torch nor the suite.

`board.Leaderboard` is the entry. Each of the folders below imports only those that follow it:

- `page/`, `paper/` and `terminal.py` write it for a browser, for a paper and for the terminal.
- `plots/` draws the picture files.
- `tables/` builds the cells and sentences that all formats share.
- `statistics/` averages, ranks and tests.
- `inputs/` describes what the leaderboard is given.
"""

from cil_leaderboard.board import FILES, Leaderboard
from cil_leaderboard.inputs.details import Pictures
from cil_leaderboard.inputs.metrics import RANKABLE, RANKED_BY
from cil_leaderboard.paper.style import PaperStyle
from cil_leaderboard.tables.escaping import to_csv
from cil_leaderboard.tables.wording import describe_split

__all__ = ["FILES", "RANKABLE", "RANKED_BY", "Leaderboard", "PaperStyle", "Pictures", "describe_split", "to_csv"]
