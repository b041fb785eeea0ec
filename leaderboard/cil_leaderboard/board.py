"""The entry to the package: a leaderboard that can print itself and give its files."""

from collections.abc import Mapping

import pandas as pd
from rich.console import Console

from cil_leaderboard.inputs.details import Details, PaperFacts, Pictures
from cil_leaderboard.inputs.metrics import RANKED_BY, AddedMetrics
from cil_leaderboard.page.files import PAGE_FILES, page_files
from cil_leaderboard.paper.files import PAPER_FILES, paper_files
from cil_leaderboard.paper.style import PaperStyle
from cil_leaderboard.plots.palette import looks
from cil_leaderboard.tables.escaping import to_csv
from cil_leaderboard.tables.standings import Standings
from cil_leaderboard.terminal import print_standings

# The files that every leaderboard has, with or without plots.
FILES = (*PAGE_FILES, *PAPER_FILES, "leaderboard.csv", "pairs.csv")


class Leaderboard(Standings):
    """Ranks a table of results, and shows it in the terminal and as files.

    It has the attributes of `Standings`, and `looks`, which holds each method's colour and marker.
    """

    def __init__(
        self, title: str, results: pd.DataFrame, rank_by: str = RANKED_BY, added_metrics: AddedMetrics | None = None
    ) -> None:
        """`results` has the columns of results.csv, and a row with the status `pending` for each trial not yet run."""
        super().__init__(title, results, rank_by, added_metrics)
        self.looks = looks(results.method)

    def files(
        self,
        pictures: Pictures | None = None,
        details: Mapping[tuple[str, str], Details] | None = None,
        style: PaperStyle | None = None,
        facts: PaperFacts | None = None,
    ) -> dict[str, bytes]:
        """Returns the content of each file of the leaderboard's folder, by its path there.

        Args:
            pictures: The data of the plots. Without it, there are no plots.
            details: How each method was run, by setting and method. The page shows this on a click.
            style: The choices for the table for a paper, and for the plots beside it.
            facts: The methods' names in papers, and the quoted figures.
        """
        style = style or PaperStyle()
        facts = facts or PaperFacts()
        texts = page_files(self, self.looks, details or {}, pictures)
        texts |= paper_files(self, style, facts)
        texts["leaderboard.csv"] = to_csv(self.ranking)
        texts["pairs.csv"] = to_csv(self.pairs)
        files = {name: text.encode() for name, text in texts.items()}
        if pictures:
            # Matplotlib is slow to import.
            from cil_leaderboard.plots.files import plot_files
            from cil_leaderboard.plots.print_style import PlotStyle

            files |= plot_files(self, PlotStyle(self.looks, facts, style.spread), pictures, style.columns)
        return files

    def print(self, console: Console, has_warned: bool = False) -> None:
        """Prints the tables, with as many columns as fit. If the command `has_warned`, no warning is repeated."""
        print_standings(self, console, has_warned)
