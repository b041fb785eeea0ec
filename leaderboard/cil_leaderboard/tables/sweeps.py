"""The lines of a sweep's plots: each method's results along one axis of the matrix."""

import math
from dataclasses import dataclass

import pandas as pd

from cil_leaderboard.inputs.tracks import budgets
from cil_leaderboard.statistics.contests import Contest

# Values that span more than this factor are spaced by their logarithm.
_WIDE_RANGE = 20


@dataclass(frozen=True)
class Series:
    label: str
    lines: list[int]
    """Places in the ranking, from left to right."""
    positions: list[float]


@dataclass(frozen=True)
class Sweep:
    axis: str
    values: list[str]
    positions: list[float]
    series: list[Series]


def sweeps(contests: list[Contest]) -> list[Sweep]:
    """One for each axis with several values. A method that lacks a seed is left out there, as it is from the ranks."""
    axes = [axis for axis in contests[0].swept if len({contest.swept[axis] for contest in contests}) > 1]
    return [_along(axis, [other for other in axes if other != axis], contests) for axis in axes]


def number_in(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def _along(axis: str, others: list[str], contests: list[Contest]) -> Sweep:
    places = _positions(list(dict.fromkeys(contest.swept[axis] for contest in contests)))
    found: dict[str, Series] = {}
    budget_notes = _budget_notes(contests)
    for contest in sorted(contests, key=lambda contest: places[contest.swept[axis]]):
        for line in contest.lines[contest.lines.status == "finished"].itertuples():
            name = line.method + " (ours)" * line.ours + budget_notes.get(line.method, "")
            label = ", ".join([name, *(f"{other}={contest.swept[other]}" for other in others)])
            series = found.setdefault(label, Series(label, [], []))
            series.lines.append(line.Index)
            series.positions.append(places[contest.swept[axis]])
    return Sweep(axis, list(places), list(places.values()), list(found.values()))


def _budget_notes(contests: list[Contest]) -> dict[str, str]:
    """What to add to each method's name, if methods in one setting have different budgets."""
    if all(len(budgets(contest.lines)) < 2 for contest in contests):
        return {}
    lines = pd.concat([contest.lines for contest in contests])
    return {
        method: f" ({own[0]})" if len(own) == 1 else " (the setting's budget)"
        for method, of_method in lines.groupby("method")
        if (own := budgets(of_method))
    }


def _positions(values: list[str]) -> dict[str, float]:
    numbers = [number for value in values if (number := number_in(value)) is not None]
    if len(set(numbers)) < len(values):
        return {value: position for position, value in enumerate(values)}
    if min(numbers) >= 0 and max(numbers) > _WIDE_RANGE * (least := min(filter(None, numbers))):
        # Zero, which switches a weight off, stands one decade below the rest.
        numbers = [math.log10(number or least / 10) for number in numbers]
    return dict(zip(values, numbers, strict=True))
