"""A track is the methods that may be ranked together: those that store no images, or those of one memory budget."""

import re

import pandas as pd

from cil_leaderboard.inputs.metrics import TRACKS

EXEMPLARS = "exemplars"
TRACK = ["track", "memory"]
"""The columns that name a row's track."""


def budget_of_each_row(results: pd.DataFrame) -> pd.Series:
    """Each row's `memory`. A method has one in a setting, so a seed that has not finished joins those that have."""
    stated = results.memory.where((results.track == EXEMPLARS) & (results.memory != ""))
    method = [results.setting, results.method]
    of_finished = stated.where(results.status == "finished").groupby(method).transform("first")
    of_any = stated.groupby(method).transform("first")
    return of_finished.where(of_finished.notna(), of_any).map(lambda text: "" if pd.isna(text) else text)


def by_track(lines: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each track's title and lines, in the order in which tables show them."""
    groups = sorted(lines.groupby(TRACK), key=lambda group: _place(*group[0]))
    return [(track_title(*name), of_track) for name, of_track in groups]


def track_title(track: str, memory: str) -> str:
    return f"{TRACKS[track]} ({memory})" if memory else TRACKS[track]


def budgets(lines: pd.DataFrame) -> list[str]:
    """The different ones, in the order of the lines."""
    return list(filter(None, lines.memory.unique()))


def _place(track: str, memory: str) -> tuple[int, str, int]:
    """Budgets of one kind stand together, the smallest first."""
    kind = re.sub(r"[\d,]", "", memory)
    size = int(re.sub(r"\D", "", memory) or 0)
    return list(TRACKS).index(track), kind, size
