"""Counts the points of a search space, and lays them out as a grid."""

import itertools
import math

from cil_bench.spec.schema import Search
from cil_bench.spec.search.space import Choice, Range, Space
from cil_bench.spec.values import Values


def candidate_count(space: Space, search: Search) -> int:
    """Returns how many candidates the search tries: its budget, unless the space has fewer points."""
    if is_exhaustive(space, search):
        return len(grid_points(space, search.trials))
    return search.trials


def is_exhaustive(space: Space, search: Search) -> bool:
    """Tells whether the search goes through a grid, because it asks for one or because its budget covers the space."""
    points = math.prod(_size(domain) for domain in space.values())
    return search.algorithm == "grid" or points <= search.trials


def grid_problem(space: Space, budget: int) -> str | None:
    """Says that even the smallest grid, with only the two ends of each range, is over the budget, if it is."""
    smallest = math.prod(len(domain.values) if isinstance(domain, Choice) else 2 for domain in space.values())
    if smallest > budget:
        return f"this grid needs {smallest} trials, over the budget of {budget}. Raise search.trials, or shrink it."
    return None


def grid_points(space: Space, budget: int) -> list[Values]:
    """Returns every combination of the listed values, and of as many evenly spaced points of each range as fit."""
    points_per_range = 2
    sizes = _axis_sizes(space, points_per_range)
    while True:
        points_per_range += 1
        finer = _axis_sizes(space, points_per_range)
        if finer == sizes or math.prod(finer) > budget:
            break
        sizes = finer
    axes = [_axis(domain, size) for domain, size in zip(space.values(), sizes, strict=True)]
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]


def value_at(domain: Choice | Range, share: float) -> object:
    """Returns the value that lies `share` of the way through a domain."""
    if isinstance(domain, Choice):
        return domain.values[int(share * len(domain.values))]
    low = domain.low
    high = domain.high
    if domain.whole:
        return int(min(low + share * _size(domain), high))
    if domain.log:
        return rounded(domain, low * (high / low) ** share)
    return rounded(domain, low + share * (high - low))


def rounded(domain: Range, value: float) -> float:
    """Rounds to six digits within the range, which is readable in a spec and the same on every platform."""
    six_digits = float(f"{value:.6g}")
    return min(max(six_digits, domain.low), domain.high)


def _size(domain: Choice | Range) -> float:
    """Returns how many values a domain has, which is infinite for a range of real numbers."""
    if isinstance(domain, Choice):
        return len(domain.values)
    return domain.high - domain.low + 1 if domain.whole else math.inf


def _axis_sizes(space: Space, points_per_range: int) -> list[int]:
    """Returns how many values each option has in a grid with up to so many points in each range."""
    sizes = []
    for domain in space.values():
        size = _size(domain)
        if isinstance(domain, Range):
            size = min(size, points_per_range)
        sizes.append(int(size))
    return sizes


def _axis(domain: Choice | Range, size: int) -> list[object]:
    if isinstance(domain, Choice):
        return domain.values
    gaps = max(size - 1, 1)
    return [value_at(domain, point / gaps) for point in range(size)]
