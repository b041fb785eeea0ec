"""Builds the rows of figures that are quoted from papers. They are never ranked, tested or set in bold."""

from collections import defaultdict
from collections.abc import Sequence

from cil_leaderboard.inputs.details import Quoted
from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.paper.names import name_cell
from cil_leaderboard.paper.style import PaperStyle
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.cells import MISSING, Cell, RowGroup

_TITLE = "Quoted from papers, not measured here"


def shown_figures(quoted: Sequence[Quoted], contests: list[Contest], metrics: list[Metric]) -> list[Quoted]:
    """Returns the figures for which the table has a column."""
    settings = {contest.setting for contest in contests}
    columns = {metric.column for metric in metrics}
    return [figure for figure in quoted if figure.setting in settings and figure.metric in columns]


def quoted_group(figures: list[Quoted], contests: list[Contest], metrics: list[Metric], style: PaperStyle) -> RowGroup:
    """Returns a row for each quoted rival. If a setting has several backbones, its figures stand under the first."""
    first_contests = {contest.setting: contest for contest in reversed(contests)}
    names = {figure.name.text: figure.name for figure in reversed(figures)}
    values = {(figure.name.text, first_contests[figure.setting], figure.metric): figure.value for figure in figures}
    rows = []
    for label in dict.fromkeys(figure.name.text for figure in figures):
        row = [name_cell(names[label], style)]
        for contest in contests:
            for metric in metrics:
                value = values.get((label, contest, metric.column))
                row.append(Cell(MISSING) if value is None else Cell(style.shown(metric, value), value))
        rows.append(row)
    return RowGroup(_TITLE, rows)


def about_sources(figures: list[Quoted]) -> str:
    """Returns the caption's sentences on where the quoted figures are from."""
    sources_by_label: dict[str, list[str]] = defaultdict(list)
    for figure in figures:
        sources_by_label[figure.name.text].append(figure.source.rstrip("."))
    sentences = ["Quoted figures were measured under their authors' conditions, and are not ranked."]
    for label, sources in sources_by_label.items():
        sentences.append(f"{label} is from {' and '.join(dict.fromkeys(sources))}.")
    return " ".join(sentences)
