"""Sorts methods into tracks, and only methods of one track are ranked together.

The methods that store no images are one track, and those of each memory budget are another. Methods that keep all
images are an upper bound, and are not ranked.
"""

import re

import pandas as pd

EXEMPLARS = "exemplars"
BOUND = "bound"
# These columns together name a row's track.
TRACK_COLUMNS = ["track", "memory"]
_TITLES = {"exemplar_free": "No stored images", EXEMPLARS: "With stored images", BOUND: "Bound: all images kept"}


def budget_of_each_row(results: pd.DataFrame) -> pd.Series:
    """Returns each row's memory budget as text, which is empty outside the tracks that store images.

    A method has one budget in a setting, so a seed that has not finished takes that of the seeds that have.
    """
    stated = results.memory.where((results.track == EXEMPLARS) & (results.memory != ""))
    method_keys = [results.setting, results.method]
    of_finished_seeds = stated.where(results.status == "finished").groupby(method_keys).transform("first")
    of_any_seed = stated.groupby(method_keys).transform("first")
    budget = of_finished_seeds.where(of_finished_seeds.notna(), of_any_seed)
    return budget.map(lambda text: "" if pd.isna(text) else text)


def by_track(lines: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Returns each track's title and lines, in the order in which tables show them."""
    groups = sorted(lines.groupby(TRACK_COLUMNS), key=lambda group: _sort_key(*group[0]))
    return [(track_title(track, memory), of_track) for (track, memory), of_track in groups]


def track_title(track: str, memory: str) -> str:
    """Returns a heading such as `With stored images (2,000 in all)`."""
    return f"{_TITLES[track]} ({memory})" if memory else _TITLES[track]


def budgets(lines: pd.DataFrame) -> list[str]:
    """Returns the different memory budgets of the lines, in their order."""
    return [budget for budget in lines.memory.unique() if budget]


def _sort_key(track: str, memory: str) -> tuple[int, str, int]:
    """Sorts budgets of one kind, such as `20 per class` and `50 per class`, together, with the smallest first."""
    kind = re.sub(r"[\d,]", "", memory)
    digits = re.sub(r"\D", "", memory)
    size = int(digits) if digits else 0
    return list(_TITLES).index(track), kind, size
