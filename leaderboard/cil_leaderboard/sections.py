"""The leaderboard's sections: one for each setting and backbone."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cil_leaderboard.metrics import BOUND, METRICS, TABLE, TRACKS, Metric, fraction, metric_of
from cil_leaderboard.notes import notes, verdict
from cil_leaderboard.published import published_figures
from cil_leaderboard.ranking import variant_columns
from cil_leaderboard.reproduction import reproduction
from cil_leaderboard.tables import MISSING, Cell, Column, Table, Track

_ALWAYS = ("final_acc", "avg_inc_acc", "final_acc_task_aware", "forgetting")
_COSTS = ("train_seconds", "parameters", "stored_bytes")
_SEEDS = "The seeds that finished. A method with a failed or missing seed has no rank."
_TUNING = "The method's search, which is scored on validation images."

Line = dict[str, Any]


@dataclass(frozen=True)
class Section:
    setting: str
    backbone: str
    title: str
    description: str
    measured: Table
    published: Table | None
    notes: list[str]
    reproduction: Table | None

    @property
    def verdicts(self) -> list[str]:
        return list(dict.fromkeys(track.verdict for track in self.measured.tracks if track.verdict))


def sections(ranking: pd.DataFrame, results: pd.DataFrame, ranked_by: Metric) -> list[Section]:
    found, rows_of, backbones = [], results.groupby(TABLE), ranking.groupby("setting").backbone.nunique()
    for (setting, backbone), lines in ranking.groupby(TABLE, sort=False):
        rows = rows_of.get_group((setting, backbone))
        title = f"{setting} on {backbone}" if backbones[setting] > 1 else setting
        description, measured = _description(lines, rows), _measured(lines, variant_columns(rows), ranked_by)
        claimed = reproduction(lines, rows)
        published = None if claimed else _published(rows)
        found.append(Section(setting, backbone, title, description, measured, published, notes(lines, rows), claimed))
    return found


def _description(lines: pd.DataFrame, rows: pd.DataFrame) -> str:
    facts = []
    if len(known := rows[rows.split != ""]):
        facts = [f"Tasks × classes: {known.split.iloc[0]}", f"{known.image_size.iloc[0]} px", rows.backbone.iloc[0]]
    if _has_equal_seeds(lines):
        facts.append(f"{lines.seeds.iloc[0]} seed{'s' * int(lines.seeds.iloc[0] > 1)}")
    if lines.tuning.nunique() == 1:
        tuning = lines.tuning.iloc[0]
        facts.append(tuning if tuning == "not tuned" else f"each method tuned by {tuning}")
    return "; ".join(facts) + "." * bool(facts)


def _has_equal_seeds(lines: pd.DataFrame) -> bool:
    return lines.seeds.nunique() == 1 and bool((lines.status == "finished").all())


def _measured(lines: pd.DataFrame, variants: list[str], ranked_by: Metric) -> Table:
    optional = ["iou", "explanation_size"], ["iou_chance", "final_acc_top5", *variants]
    of_prototypes, details = ([column for column in some if lines[column].notna().any()] for some in optional)
    details = [column for column in details if column != ranked_by.column]
    unusual = [] if ranked_by.column in (*_ALWAYS, *of_prototypes, *_COSTS) else [ranked_by.column]
    metrics = [metric_of(column) for column in (*unusual, *_ALWAYS, *of_prototypes, *_COSTS, *details)]
    records = lines.to_dict("records")
    cells: dict[Column, list[Cell]] = {
        Column("#"): [Cell(MISSING) if pd.isna(n := line["rank"]) else Cell(str(n), n) for line in records],
        Column("Method", is_number=False): [
            Cell(line["method"] + " (ours)" * line["ours"], is_bold=line["winner"]) for line in records
        ],
    }
    for metric in metrics:
        is_detail = metric.column in details
        is_cost = metric.is_cost and metric is not ranked_by
        column = Column(metric.title, metric.definition, True, metric.lower_is_better, is_detail, is_cost)
        cells[column] = [_score(line, metric, metric is ranked_by, not is_detail) for line in records]
    if not _has_equal_seeds(lines):
        cells[Column("Seeds", _SEEDS, lower_first=False)] = [Cell(_seeds(line), line["seeds"]) for line in records]
    for name, definition in {"head": "", "device": "", "tuning": _TUNING}.items():
        if lines[name][lines[name] != ""].nunique() > 1:
            column = Column(name.capitalize(), definition, is_number=False, is_detail=name != "tuning")
            cells[column] = [Cell(line[name]) for line in records]
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    tracks = [
        Track(title, [rows[n] for n in positions], verdict(lines[is_in], ranked_by, lines[~is_in]))
        for title, is_in in ((title, lines.track == track) for track, title in TRACKS.items())
        if len(positions := is_in.to_numpy().nonzero()[0])
    ]
    return Table(list(cells), tracks)


def _score(line: Line, metric: Metric, ranks: bool, with_interval: bool) -> Cell:
    mean, interval = line[metric.column], line[f"{metric.column}_ci95"]
    if pd.isna(mean):
        return Cell(MISSING)
    if metric.column == "stored_bytes" and line["track"] == BOUND:
        return Cell("all images")
    has_interval = with_interval and not metric.is_cost and not pd.isna(interval)
    return Cell(metric.shown(mean), mean, metric.shown(interval) if has_interval else "", ranks and line["winner"])


def _seeds(line: Line) -> str:
    if line["status"] == "finished":
        return str(line["seeds"])
    return f"{line['seeds']} of {line['planned_seeds']}, {line['status']}"


def _published(rows: pd.DataFrame) -> Table | None:
    protocols = rows[(rows.split != "") & (rows.dataset != "")][["dataset", "split", "image_size", "backbone"]]
    if protocols.empty or (figures := published_figures(*protocols.iloc[0])).empty:
        return None
    metrics = [metric for column, metric in METRICS.items() if column in figures]
    columns = [Column(metric.title, metric.definition, lower_first=metric.lower_is_better) for metric in metrics]
    lines = [
        [
            Cell(label),
            *(Cell(MISSING) if pd.isna(value := line[m.column]) else Cell(fraction(value), value) for m in metrics),
            Cell(line.source),
        ]
        for label, line in figures.iterrows()
    ]
    return Table([Column("Method", is_number=False), *columns, Column("Source", is_number=False)], [Track("", lines)])
