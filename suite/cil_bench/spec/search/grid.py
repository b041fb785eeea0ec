"""The points of a search space: how many there are, and where they lie."""

import itertools
import math

from cil_bench.spec.schema import Search
from cil_bench.spec.search.space import Choice, Range, Space
from cil_bench.spec.values import Values


def candidate_count(space: Space, search: Search) -> int:
    """The budget, unless the space has fewer points."""
    return len(grid_points(space, search.trials)) if is_exhaustive(space, search) else search.trials


def grid_problem(space: Space, budget: int) -> str | None:
    smallest = math.prod(len(domain.values) if isinstance(domain, Choice) else 2 for domain in space.values())
    if smallest > budget:
        return f"this grid needs {smallest} trials, over the budget of {budget}. Raise search.trials, or shrink it."
    return None


def _size(domain: Choice | Range) -> float:
    if isinstance(domain, Choice):
        return len(domain.values)
    return domain.high - domain.low + 1 if domain.whole else math.inf


def is_exhaustive(space: Space, search: Search) -> bool:
    return search.algorithm == "grid" or math.prod(map(_size, space.values())) <= search.trials


def grid_points(space: Space, budget: int) -> list[Values]:
    """Ranges get as many evenly spaced points as the budget allows."""

    def sizes(points: int) -> list[int]:
        return [int(_size(d) if isinstance(d, Choice) else min(points, _size(d))) for d in space.values()]

    points = 2
    while sizes(points + 1) != sizes(points) and math.prod(sizes(points + 1)) <= budget:
        points += 1
    axes = [
        domain.values if isinstance(domain, Choice) else [value_at(domain, n / max(size - 1, 1)) for n in range(size)]
        for domain, size in zip(space.values(), sizes(points), strict=True)
    ]
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]


def value_at(domain: Choice | Range, share: float) -> object:
    """The value that lies `share` of the way through a domain."""
    if isinstance(domain, Choice):
        return domain.values[int(share * len(domain.values))]
    if domain.whole:
        return int(min(domain.low + share * _size(domain), domain.high))
    low = domain.low
    high = domain.high
    return rounded(domain, low * (high / low) ** share if domain.log else low + share * (high - low))


def rounded(domain: Range, value: float) -> float:
    """To six digits, which is readable in a spec and the same on every platform."""
    return min(max(float(f"{value:.6g}"), domain.low), domain.high)
