"""The leaderboard, in the terminal and as files."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cil_leaderboard import tables
from cil_leaderboard.escaping import latex, markdown, to_csv
from cil_leaderboard.metrics import METRICS, RANKED_BY
from cil_leaderboard.palette import looks
from cil_leaderboard.ranking import rank
from cil_leaderboard.sections import Section, sections

if TYPE_CHECKING:
    from cil_leaderboard.plots import Plot

_FEW_TABLES = 3
_PAGES = ("index.html", "leaderboard.md", "leaderboard.tex")
FILES = (*_PAGES, "leaderboard.csv", "pairs.csv")
_OPTIONAL = ("claims", "cautions", "engine", "libraries")
_TEXTS = ("backbone", "head", "tuning", "device", "precision", "notes", "error", "dataset", "split")


@dataclass(frozen=True)
class Pictures:
    """What the plots need besides the results."""

    accuracy: pd.DataFrame
    search: pd.DataFrame
    galleries: Mapping[str, Sequence[bytes]] = field(default_factory=dict)
    """Each setting's PNG files."""
    tables: int | None = None
    """How many tables get plots, which take longer than all the rest. By default all of a few, or the first of many."""
    formats: Sequence[str] = ("svg",)


class Leaderboard:
    def __init__(self, title: str, results: pd.DataFrame, rank_by: str = RANKED_BY) -> None:
        """`results` has the columns of results.csv, and a row with the status `pending` for each trial not yet run."""
        results = results.assign(**{name: None for name in (*METRICS, *_OPTIONAL) if name not in results})
        results = results.fillna(dict.fromkeys(_TEXTS, ""))
        self.title, self.metric, self.looks = title, METRICS[rank_by], looks(results.method)
        self.ranking, self.pairs = rank(results, self.metric)
        self.sections = sections(self.ranking, results, self.metric)
        self.is_complete = bool((results.status == "finished").all())
        pending = int((results.status == "pending").sum())
        self.warning = f"Incomplete: {pending} of {len(results)} trials have not finished." if pending else ""
        self.legend = (
            f"Measured on test images, and ranked by {rank_by}. A cell is the mean over seeds ± its 95% interval. "
            "Bold marks a leader that beats every ranked method of its track in paired t-tests, corrected for their "
            "number. Tracks are not tested against each other."
        )

    def files(self, pictures: Pictures | None = None) -> dict[str, bytes]:
        usual = _FEW_TABLES if len(self.sections) <= _FEW_TABLES else 1
        drawn = self.sections[: pictures.tables or usual] if pictures else []
        plots = [self._plots(section, pictures) for section in drawn if pictures]
        context = {"board": self, "plots": plots, "galleries": pictures.galleries if pictures else {}}
        texts = {name: _templates().get_template(f"{name}.jinja").render(context) for name in _PAGES}
        texts |= {"leaderboard.csv": to_csv(self.ranking), "pairs.csv": to_csv(self.pairs)}
        return {name: text.encode() for name, text in texts.items()} | {
            f"plots/table-{number}-{plot.name}.{kind}": content
            for number, of_table in enumerate(plots, 1)
            for plot in of_table
            for kind, content in plot.files.items()
        }

    def print(self, console: Console) -> None:
        for section in self.sections:
            console.print(Text.assemble("\n", (section.title, "bold"), "\n", section.description), soft_wrap=True)
            shown = section.measured if console.width >= 200 else section.measured.brief(costs=console.width >= 140)
            for number, track in enumerate(shown.tracks):
                console.print("", _terminal_table(track.title, shown, number))
            if section.reproduction:
                console.print("", _terminal_table("Against published figures", section.reproduction, 0))
            for note in [*section.verdicts, *section.notes]:
                console.print(Text(note), soft_wrap=True)
        if self.warning:
            console.print(Text(f"\n{self.warning}", "bold"))

    def _plots(self, section: Section, pictures: Pictures) -> list["Plot"]:
        from cil_leaderboard.plots import Plotter

        lines = self.ranking
        lines = lines[(lines.setting == section.setting) & (lines.backbone == section.backbone)]
        accuracy, search = (
            table[(table.setting == section.setting) & table.method.isin(lines.method)]
            for table in (pictures.accuracy, pictures.search)
        )
        return list(Plotter(lines, accuracy, search, self.looks).plots(pictures.formats)) if lines.seeds.any() else []


def _terminal_table(title: str, shown: tables.Table, track: int) -> Table:
    table = Table(title=Text(title, "italic"), title_justify="left", box=None, pad_edge=False)
    for column in shown.columns:
        table.add_column(column.title, justify="right" if column.is_number else "left", overflow="fold")
    for row in shown.tracks[track].rows:
        table.add_row(*(Text(str(cell), "bold" if cell.is_bold else "") for cell in row))
    return table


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
    environment.filters |= {
        "latex": latex,
        "markdown": markdown,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    return environment
