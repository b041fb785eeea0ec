"""The table of measured results: a row for each method of a contest, or of a sweep's contests."""

from typing import Any

import pandas as pd

from cil_leaderboard.inputs.metrics import BOUND, Metric, metric_of, with_chance
from cil_leaderboard.inputs.tracks import by_track
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.statistics.ranking import variant_columns
from cil_leaderboard.tables.cells import MISSING, Cell, Column, Table, Track
from cil_leaderboard.tables.sweeps import number_in

_ALWAYS = ("final_acc", "avg_inc_acc", "final_acc_task_aware", "forgetting")
_COSTS = ("train_seconds", "parameters", "stored_bytes")
_SEEDS = "The seeds that finished. A method with a failed or missing seed has no rank."
_TUNING = "The method's search, which is scored on validation images."

Line = dict[str, Any]


def measured(contests: list[Contest], ranked_by: Metric) -> Table:
    lines = pd.concat([contest.lines for contest in contests])
    records = lines.to_dict("records")
    cells: dict[Column, list[Cell]] = {
        Column("#"): [Cell(MISSING) if pd.isna(n := line["rank"]) else Cell(str(n), n) for line in records],
        Column("Method", is_number=False): [
            Cell(line["method"] + " (ours)" * line["ours"], is_bold=line["winner"]) for line in records
        ],
    }
    if len(contests) > 1:
        cells |= _swept(contests)
    main, details = _shown_columns(lines, variant_columns(contests[0].rows), ranked_by)
    for metric in map(metric_of, [*main, *details]):
        is_detail = metric.column in details
        # A narrow terminal leaves out the costs, but for these two.
        is_cost = metric.is_cost and metric.column not in (ranked_by.column, "stored_images")
        column = Column(metric.title, metric.definition, True, metric.lower_is_better, is_detail, is_cost)
        has_interval = not (is_detail or metric.is_cost or metric.column == "iou_chance")
        cells[column] = [_score(line, metric, metric is ranked_by, has_interval) for line in records]
    if not has_equal_seeds(lines):
        cells[Column("Seeds", _SEEDS, lower_first=False)] = [Cell(_seeds(line), line["seeds"]) for line in records]
    for name, definition in {"head": "", "device": "", "tuning": _TUNING}.items():
        if lines[name][lines[name] != ""].nunique() > 1:
            column = Column(name.capitalize(), definition, is_number=False, is_detail=name != "tuning")
            cells[column] = [Cell(line[name]) for line in records]
    rows = dict(zip(lines.index, map(list, zip(*cells.values(), strict=True)), strict=True))
    tracks = [
        Track(title, [rows[place] for place in of_track.index], of_track.index.tolist())
        for title, of_track in by_track(lines)
    ]
    return Table(list(cells), tracks)


def has_equal_seeds(lines: pd.DataFrame) -> bool:
    return lines.seeds.nunique() == 1 and bool((lines.status == "finished").all())


def _shown_columns(lines: pd.DataFrame, variants: list[str], ranked_by: Metric) -> tuple[list[str], list[str]]:
    """The main ones, and the details."""

    def known(*columns: str) -> list[str]:
        return [column for column in columns if lines[column].notna().any()]

    images = ["stored_images"] if (lines.stored_images > 0).any() else []
    usual = [*_ALWAYS, *known("iou", "explanation_size"), *images, *_COSTS, *known("flops")]
    main = with_chance([ranked_by.column] * (ranked_by.column not in usual) + usual)
    return main, [column for column in known("final_acc_top5", *variants) if column not in main]


def _swept(contests: list[Contest]) -> dict[Column, list[Cell]]:
    texts = {axis: [contest.swept[axis] for contest in contests] for axis in contests[0].swept}
    if any(contest.backbone for contest in contests):
        texts["Backbone"] = [contest.lines.backbone.iloc[0] for contest in contests]
    cells = {}
    for axis, values in texts.items():
        column = Column(axis, is_number=None not in map(number_in, values), is_swept=True)
        pairs = zip(values, contests, strict=True)
        cells[column] = [Cell(value, number_in(value)) for value, contest in pairs for _ in contest.lines.index]
    return cells


def _score(line: Line, metric: Metric, ranks: bool, has_interval: bool) -> Cell:
    mean = line[metric.column]
    interval = line[f"{metric.column}_ci95"]
    if pd.isna(mean):
        return Cell(MISSING)
    if metric.column == "stored_bytes" and line["track"] == BOUND:
        return Cell("all images")
    shown_interval = metric.shown(interval) if has_interval and not pd.isna(interval) else ""
    return Cell(metric.shown(mean), mean, shown_interval, ranks and line["winner"])


def _seeds(line: Line) -> str:
    if line["status"] == "finished":
        return str(line["seeds"])
    return f"{line['seeds']} of {line['planned_seeds']}, {line['status']}"
