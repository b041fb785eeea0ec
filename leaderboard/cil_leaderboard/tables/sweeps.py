"""Lines up each method's results along one axis of the spec's matrix, for the plots of a sweep."""

import math
from dataclasses import dataclass

import pandas as pd

from cil_leaderboard.inputs.tracks import budgets
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.wording import method_title

# Values that span more than this factor are spaced by their logarithm.
_WIDE_RANGE = 20


@dataclass(frozen=True)
class Series:
    """One curve of a sweep's plot.

    Attributes:
        label: The method, with its values on the other axes.
        lines: Each point's index in the ranking, from left to right.
        positions: Each point's x coordinate.
    """

    label: str
    lines: list[int]
    positions: list[float]


@dataclass(frozen=True)
class Sweep:
    """The data of the plot along one axis.

    Attributes:
        axis: The swept key, such as `train.lr`.
        values: The labels of the ticks.
        positions: The x coordinates of the ticks.
        series: The curves.
    """

    axis: str
    values: list[str]
    positions: list[float]
    series: list[Series]


def sweeps(contests: list[Contest]) -> list[Sweep]:
    """Returns a sweep for each axis on which the contests differ."""
    axes = [axis for axis in contests[0].swept if len(_values_on(axis, contests)) > 1]
    return [_sweep_along(axis, axes, contests) for axis in axes]


def as_number(text: str) -> float | None:
    """Returns the finite number that the text spells, or None."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _values_on(axis: str, contests: list[Contest]) -> list[str]:
    return list(dict.fromkeys(contest.swept[axis] for contest in contests))


def _sweep_along(axis: str, all_axes: list[str], contests: list[Contest]) -> Sweep:
    """Returns a curve for each method and each combination of the other axes' values.

    A method has no point where it lacks a seed, just as it has no rank there.
    """
    position_of = _positions(_values_on(axis, contests))
    budget_suffixes = _budget_suffixes(contests)
    series_by_label: dict[str, Series] = {}
    for contest in sorted(contests, key=lambda contest: position_of[contest.swept[axis]]):
        other_values = [f"{other}={contest.swept[other]}" for other in all_axes if other != axis]
        for line in contest.lines[contest.lines.status == "finished"].itertuples():
            name = method_title(line.method, line.ours, line.trained_outside) + budget_suffixes.get(line.method, "")
            label = ", ".join([name, *other_values])
            series = series_by_label.setdefault(label, Series(label, [], []))
            series.lines.append(line.Index)
            series.positions.append(position_of[contest.swept[axis]])
    return Sweep(axis, list(position_of), list(position_of.values()), list(series_by_label.values()))


def _budget_suffixes(contests: list[Contest]) -> dict[str, str]:
    """Returns what to add to each method's name, if the methods of some setting have different budgets."""
    if all(len(budgets(contest.lines)) < 2 for contest in contests):
        return {}
    lines = pd.concat([contest.lines for contest in contests])
    suffixes = {}
    for method, of_method in lines.groupby("method"):
        own_budgets = budgets(of_method)
        if len(own_budgets) == 1:
            suffixes[method] = f" ({own_budgets[0]})"
        elif own_budgets:
            suffixes[method] = " (the setting's budget)"
    return suffixes


def _positions(values: list[str]) -> dict[str, float]:
    """Returns each value's x coordinate. Values that are not all different numbers are spaced evenly."""
    numbers = [number for number in map(as_number, values) if number is not None]
    if len(set(numbers)) < len(values):
        return {value: position for position, value in enumerate(values)}
    if min(numbers) >= 0:
        least_positive = min(number for number in numbers if number > 0)
        if max(numbers) > _WIDE_RANGE * least_positive:
            # Zero, which switches a weight off, stands one decade below the rest.
            numbers = [math.log10(number if number > 0 else least_positive / 10) for number in numbers]
    return dict(zip(values, numbers, strict=True))
