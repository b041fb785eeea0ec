"""The leaderboard as titled tables of plain text, which every format then escapes in its own way."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cil_leaderboard.metrics import SHOWN, TRACKS, VARIANT
from cil_leaderboard.ranking import variant_columns

_MISSING = "–"


@dataclass(frozen=True)
class Column:
    title: str
    is_number: bool
    cells: list[str]


@dataclass(frozen=True)
class Section:
    title: str
    columns: list[Column]
    notes: list[str]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def sections(ranking: pd.DataFrame, results: pd.DataFrame) -> list[Section]:
    found = []
    for (setting, track), lines in ranking.groupby(["setting", "track"], sort=False):
        rows = results[(results.setting == setting) & (results.track == track)]
        found.append(
            Section(f"{setting}: {TRACKS[track]}", _columns(lines, variant_columns(rows)), _notes(lines, rows))
        )
    return found


def _columns(lines: pd.DataFrame, variants: list[str]) -> list[Column]:
    records = lines.to_dict("records")
    columns = [
        Column("#", True, [_MISSING if pd.isna(line["rank"]) else str(line["rank"]) for line in records]),
        Column("Method", False, [line["method"] for line in records]),
    ]
    titles = {metric.column: metric.title for metric in SHOWN}
    titles |= {column: column.removeprefix(VARIANT).capitalize() for column in variants}
    for column, title in titles.items():
        if lines[column].notna().any() or not column.startswith(("iou", VARIANT)):
            columns.append(Column(title, True, [_score(line, column) for line in records]))
    columns.append(Column("Seeds", True, [_seeds(line) for line in records]))
    for name in ("backbone", "head"):
        if lines[name][lines[name] != ""].nunique() > 1:
            columns.append(Column(name.capitalize(), False, list(lines[name])))
    return [*columns, Column("Tuning", False, list(lines.tuning))]


def _score(line: dict[str, Any], column: str) -> str:
    mean, spread = line[column], line[f"{column}_std"]
    if pd.isna(mean):
        return _MISSING
    return f"{mean:z.3f}" if pd.isna(spread) else f"{mean:z.3f} ± {spread:.3f}"


def _seeds(line: dict[str, Any]) -> str:
    if line["status"] == "finished":
        return str(line["seeds"])
    return f"{line['seeds']} of {line['planned_seeds']}, {line['status']}"


def _notes(lines: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    notes = []
    for (method, error), failed in rows[rows.status == "failed"].groupby(["method", "error"], sort=False):
        seeds = f"seed{'s' * (len(failed) > 1)} {', '.join(map(str, failed.seed))}"
        notes.append(f"{method} failed on {seeds}: {' '.join(error.split())[:500]}")
    for method in lines.method[lines.reconstruction]:
        notes.append(f"{method} is a reconstruction, not its authors' implementation.")
    if shown := [column for column in variant_columns(rows) if rows[column].notna().any()]:
        names = ", ".join(column.removeprefix(VARIANT).capitalize() for column in shown)
        notes.append(f"{names}: the final accuracy of the same networks, predicting in that way.")
    for method, of_method in rows.groupby("method", sort=False):
        notes += [f"{method}: {note}" for note in of_method.notes.dropna().unique() if note]
        if constant := of_method.constant_maps.sum():
            notes.append(f"{method}: {constant} pairs of maps were left out of the IoU because one was constant.")
    return notes
