"""Builds the table of measured results, and chooses its columns."""

from typing import Any

import pandas as pd

from cil_leaderboard.inputs.metrics import AddedMetrics, Metric, metric_of, variant_columns, with_chance
from cil_leaderboard.inputs.tracks import BOUND, by_track
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.cells import MISSING, Cell, Column, RowGroup, Table
from cil_leaderboard.tables.sweeps import as_number
from cil_leaderboard.tables.wording import marks_of, method_title

_COSTS_ALWAYS_SHOWN = ("train_seconds", "parameters", "stored_bytes")
_SECONDARY = ("avg_inc_acc", "final_acc_task_aware", "explanation_size", "stored_images")
_SEEDS = Column(
    "Seeds", "The seeds that finished. A method with a failed or missing seed has no rank.", lower_first=False
)
# Each of these is shown only if the methods differ in it.
_TEXT_COLUMNS = {
    "head": Column("Head", is_number=False, is_detail=True),
    "device": Column("Device", is_number=False, is_detail=True),
    "tuning": Column(
        "Tuning", "The method's search, which is scored on validation images.", is_number=False, is_secondary=True
    ),
}

Line = dict[str, Any]
CellsByColumn = dict[Column, list[Cell]]


def measured_table(contests: list[Contest], ranked_by: Metric, added: AddedMetrics) -> Table:
    """Returns a table with a row for each method of one contest, or of all the contests of a sweep."""
    lines = pd.concat([contest.lines for contest in contests])
    records = lines.to_dict("records")
    cells = {
        Column("#"): [_rank_cell(line) for line in records],
        Column("Method", is_number=False): [_method_cell(line) for line in records],
    }
    if len(contests) > 1:
        cells |= _swept_columns(contests)
    cells |= _metric_columns(lines, variant_columns(contests[0].rows.columns), ranked_by, added)
    if not has_equal_seeds(lines):
        cells[_SEEDS] = [_seeds_cell(line) for line in records]
    for name, column in _TEXT_COLUMNS.items():
        texts = lines[name]
        if texts[texts != ""].nunique() > 1:
            cells[column] = [Cell(text) for text in texts]

    rows = zip(*cells.values(), strict=True)
    row_of_line = dict(zip(lines.index, rows, strict=True))
    groups = []
    for title, of_track in by_track(lines):
        indices = of_track.index.tolist()
        groups.append(RowGroup(title, [list(row_of_line[index]) for index in indices], indices))
    return Table(list(cells), groups)


def has_equal_seeds(lines: pd.DataFrame) -> bool:
    """Says whether all lines are finished and have the same number of seeds, which then needs no column."""
    return lines.seeds.nunique() == 1 and bool((lines.status == "finished").all())


def _swept_columns(contests: list[Contest]) -> CellsByColumn:
    """Returns a column for each axis of a sweep, and one for the backbone if a setting has several."""
    values_by_axis = {}
    for axis in contests[0].swept:
        values_by_axis[axis] = [contest.swept[axis] for contest in contests]
    if any(contest.backbone for contest in contests):
        values_by_axis["Backbone"] = [contest.lines.backbone.iloc[0] for contest in contests]

    cells: CellsByColumn = {}
    for axis, values in values_by_axis.items():
        is_number = all(as_number(value) is not None for value in values)
        column = Column(axis, is_number=is_number, is_swept=True)
        cells[column] = []
        for value, contest in zip(values, contests, strict=True):
            cells[column] += [Cell(value, as_number(value)) for _ in contest.lines.index]
    return cells


def _metric_columns(lines: pd.DataFrame, variants: list[str], ranked_by: Metric, added: AddedMetrics) -> CellsByColumn:
    """Returns the columns of the main metrics, and then those that are details."""
    main = _main_metrics(lines, ranked_by, added)
    details = [name for name in _with_values(lines, "final_acc_top5", *added, *variants) if name not in main]
    records = lines.to_dict("records")
    cells = {}
    for name in [*main, *details]:
        metric = metric_of(name, added)
        is_detail = name in details
        column = Column(
            metric.title,
            metric.definition,
            lower_first=metric.lower_is_better,
            is_detail=is_detail,
            # A narrow terminal leaves out the costs, except for these two.
            is_cost=metric.is_cost and name not in (ranked_by.column, "stored_images"),
            is_secondary=name in _SECONDARY and name != ranked_by.column,
        )
        has_interval = not (is_detail or metric.is_cost or name == "iou_chance")
        cells[column] = [_score_cell(line, metric, metric is ranked_by, has_interval) for line in records]
    return cells


def _main_metrics(lines: pd.DataFrame, ranked_by: Metric, added: AddedMetrics) -> list[str]:
    """Returns the names of the metrics that every format shows, in their order."""
    names = ["final_acc", "avg_inc_acc", *_with_values(lines, "anytime_acc")]
    # Where classes return, there is no task-aware accuracy. A table that has no result yet keeps the column.
    if _with_values(lines, "final_acc_task_aware") or not _with_values(lines, "final_acc"):
        names.append("final_acc_task_aware")
    names += ["forgetting", *_with_values(lines, "iou", "explanation_size")]
    names += _with_values(lines, *(column for column, metric in added.items() if not metric.is_detail))
    if (lines.stored_images > 0).any():
        names.append("stored_images")
    names += _COSTS_ALWAYS_SHOWN
    names += _with_values(lines, "flops")
    if ranked_by.column not in names:
        names.insert(0, ranked_by.column)
    return with_chance(names)


def _with_values(lines: pd.DataFrame, *columns: str) -> list[str]:
    """Returns those of the columns in which some line has a value."""
    return [column for column in columns if lines[column].notna().any()]


def _rank_cell(line: Line) -> Cell:
    rank = line["rank"]
    return Cell(MISSING) if pd.isna(rank) else Cell(str(rank), rank)


def _method_cell(line: Line) -> Cell:
    title = method_title(line["method"], line["ours"], line["trained_outside"])
    return Cell(title, is_bold=line["winner"], marks=marks_of(line["reconstruction"], line["has_own_caveat"]))


def _score_cell(line: Line, metric: Metric, is_ranking_metric: bool, has_interval: bool) -> Cell:
    mean = line[metric.column]
    interval = line[f"{metric.column}_ci95"]
    if pd.isna(mean):
        return Cell(MISSING)
    if metric.column == "stored_bytes" and line["track"] == BOUND:
        return Cell("all images")
    shown_interval = metric.shown(interval) if has_interval and not pd.isna(interval) else ""
    return Cell(metric.shown(mean), mean, shown_interval, is_bold=is_ranking_metric and line["winner"])


def _seeds_cell(line: Line) -> Cell:
    seeds = line["seeds"]
    if line["status"] == "finished":
        return Cell(str(seeds), seeds)
    return Cell(f"{seeds} of {line['planned_seeds']}, {line['status']}", seeds)
