"""The leaderboard, in the terminal and as files."""

from functools import cache

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cil_leaderboard.escaping import latex, markdown, to_csv
from cil_leaderboard.metrics import SHOWN
from cil_leaderboard.ranking import rank
from cil_leaderboard.sections import sections

_PAGES = ("index.html", "leaderboard.md", "leaderboard.tex")


class Leaderboard:
    def __init__(self, title: str, results: pd.DataFrame) -> None:
        """`results` has the columns of results.csv, and a row with the status `pending` for each trial not yet run."""
        self.title = title
        self.ranking = rank(results)
        self.sections = sections(self.ranking, results)
        self.is_complete = bool((results.status == "finished").all())
        pending = int((results.status == "pending").sum())
        self.warning = f"Incomplete: {pending} of {len(results)} trials have not finished." if pending else ""

    def files(self) -> dict[str, str]:
        pages = {name: _templates().get_template(f"{name}.jinja").render(board=self, metrics=SHOWN) for name in _PAGES}
        return pages | {"leaderboard.csv": to_csv(self.ranking)}

    def print(self, console: Console) -> None:
        for section in self.sections:
            table = Table(title=Text(section.title, "bold"), title_justify="left", box=None, pad_edge=False)
            for column in section.columns:
                table.add_column(column.title, justify="right" if column.is_number else "left", overflow="fold")
            for row in section.rows:
                table.add_row(*map(Text, row))
            console.print()
            console.print(table)
            for note in section.notes:
                console.print(Text(note), soft_wrap=True)
        if self.warning:
            console.print(Text(f"\n{self.warning}", "bold"))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("cil_leaderboard"),
        autoescape=select_autoescape(["html.jinja"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"latex": latex, "markdown": markdown}
    return environment
