"""The leaderboard, in the terminal and as files."""

import base64
from collections.abc import Mapping
from functools import cache

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cil_leaderboard import tables
from cil_leaderboard.contests import Contest, contests
from cil_leaderboard.details import Details, Pictures
from cil_leaderboard.escaping import latex, markdown, to_csv
from cil_leaderboard.metrics import METRICS, RANKED_BY
from cil_leaderboard.notes import legend
from cil_leaderboard.page_data import page_data
from cil_leaderboard.palette import looks
from cil_leaderboard.paper import PaperStyle, paper_table
from cil_leaderboard.ranking import rank
from cil_leaderboard.sections import sections
from cil_leaderboard.tracks import budget_of_each_row

_FEW_TABLES = 3
_PAGES = ("index.html", "leaderboard.md", "leaderboard.tex", "table.tex", "table.md", "table.html")
FILES = (*_PAGES, "leaderboard.csv", "pairs.csv")
_OPTIONAL = ("claims", "cautions", "engine", "libraries", "swept", "key", "memory")
_TEXTS = ("backbone", "head", "tuning", "device", "precision", "notes", "error", "dataset", "split")


class Leaderboard:
    def __init__(self, title: str, results: pd.DataFrame, rank_by: str = RANKED_BY) -> None:
        """`results` has the columns of results.csv, and a row with the status `pending` for each trial not yet run."""
        results = results.assign(**{name: None for name in (*METRICS, *_OPTIONAL) if name not in results})
        results = results.fillna(dict.fromkeys(_TEXTS, ""))
        results = results.assign(memory=budget_of_each_row(results))
        self.title, self.metric, self.looks = title, METRICS[rank_by], looks(results.method)
        self.ranking, self.pairs = rank(results, self.metric)
        self.contests = contests(self.ranking, results)
        self.sections = sections(self.contests, self.metric)
        self.is_complete = bool((results.status == "finished").all())
        pending = int((results.status == "pending").sum())
        self.warning = f"Incomplete: {pending} of {len(results)} trials have not finished." if pending else ""
        self.legend = legend(self.ranking, self.metric)

    def files(
        self,
        pictures: Pictures | None = None,
        details: Mapping[tuple[str, str], Details] | None = None,
        style: PaperStyle | None = None,
    ) -> dict[str, bytes]:
        """`details` go by setting and method. Without `pictures`, there are no plots."""
        context = {
            "board": self,
            "paper": paper_table(self.contests, style or PaperStyle(), self.metric),
            "data": page_data(self, details or {}, pictures),
            "galleries": pictures.galleries if pictures else {},
            "plotly": _plotly() if pictures else "",
        }
        texts = {name: _templates().get_template(f"{name}.jinja").render(context) for name in _PAGES}
        texts |= {"leaderboard.csv": to_csv(self.ranking), "pairs.csv": to_csv(self.pairs)}
        return {name: text.encode() for name, text in texts.items()} | (self._plots(pictures) if pictures else {})

    def drawn(self, pictures: Pictures | None) -> list[Contest]:
        """The contests that get the slow pictures."""
        usual = _FEW_TABLES if len(self.contests) <= _FEW_TABLES else 1
        return self.contests[: pictures.tables or usual] if pictures else []

    def print(self, console: Console) -> None:
        for section in self.sections:
            console.print(Text.assemble("\n", (section.title, "bold"), "\n", section.description), soft_wrap=True)
            for table in _fitting(section.measured, console):
                console.print("", table)
            for track in section.reproduction.tracks if section.reproduction else []:
                assert section.reproduction
                title = ", ".join(filter(None, ["Against published figures", track.title]))
                console.print("", _terminal_table(title, section.reproduction.columns, track))
            for note in [*section.verdicts, *section.notes]:
                console.print(Text(note), soft_wrap=True)
        if self.warning:
            console.print(Text(f"\n{self.warning}", "bold"))

    def _plots(self, pictures: Pictures) -> dict[str, bytes]:
        from cil_leaderboard.plots import Plotter
        from cil_leaderboard.printing import printed
        from cil_leaderboard.sweep_plot import sweep_drawing

        drawings = {
            f"table-{contest.number}-{name}": of_contest
            for contest in self.drawn(pictures)
            for name, of_contest in Plotter(contest, pictures, self.looks).drawings().items()
        }
        sweeps = [sweep for section in self.sections for sweep in section.sweeps]
        for number, sweep in enumerate(sweeps, 1):
            if drawing := sweep_drawing(sweep, self.ranking, self.metric, self.looks):
                drawings[f"sweep-{number}"] = drawing
        return {
            f"plots/{name}.{kind}": content
            for name, drawing in drawings.items()
            for kind, content in printed(drawing, pictures.formats).items()
        }


def _fitting(whole: tables.Table, console: Console) -> list[Table]:
    """One for each track, with as many columns as the console holds on a line."""
    unbounded = console.options.update_width(10_000)
    for shown in (whole, whole.brief(), whole.brief(costs=False)):
        found = [_terminal_table(track.title, shown.columns, track) for track in shown.tracks]
        if all(console.measure(table, options=unbounded).maximum <= console.width for table in found):
            break
    return found


def _terminal_table(title: str, columns: list[tables.Column], track: tables.Track) -> Table:
    table = Table(title=Text(title, "italic"), title_justify="left", box=None, pad_edge=False)
    for column in columns:
        table.add_column(Text(column.title), justify="right" if column.is_number else "left", overflow="fold")
    for row in track.rows:
        table.add_row(*(Text(str(cell), "bold" if cell.is_bold else "") for cell in row))
    return table


def _plotly() -> str:
    """The library's own script, which the page carries so that it works offline."""
    from plotly.offline import get_plotlyjs

    return get_plotlyjs()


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "latex": latex,
        "markdown": markdown,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    return environment
