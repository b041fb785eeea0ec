"""Applies ASHA's stopping rule (Li et al., 2020), in the candidates' order instead of their order of arrival."""

from collections.abc import Sequence

import numpy as np

from cil_bench.spec.schema import Asha


def rungs(asha: Asha | None, tasks: int) -> list[int]:
    """Returns the numbers of tasks after which a candidate may be stopped, and then the number of all tasks."""
    if asha is None:
        return [tasks]
    found = []
    rung = asha.grace_tasks
    while rung < tasks:
        found.append(rung)
        rung *= asha.reduction
    return [*found, tasks]


def continues(score: float, earlier: Sequence[float], reduction: int) -> bool:
    """Says whether a score is in the best 1/`reduction` of those that earlier candidates had at the same rung."""
    if not earlier:
        return True
    cutoff = np.percentile(earlier, 100 * (1 - 1 / reduction))
    return bool(score >= cutoff)
