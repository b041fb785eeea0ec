"""ASHA's stopping rule (Li et al., 2020), applied in the candidates' order instead of their order of arrival."""

from collections.abc import Sequence

import numpy as np

from cil_bench.spec.schema import Asha


def rungs(asha: Asha | None, tasks: int) -> list[int]:
    """The numbers of tasks after which a candidate may be stopped, then the number of all tasks."""
    found = []
    rung = asha.grace_tasks if asha else tasks
    while asha and rung < tasks:
        found.append(rung)
        rung *= asha.reduction
    return [*found, tasks]


def continues(score: float, earlier: Sequence[float], reduction: int) -> bool:
    """Whether a score is in the best 1/`reduction` of those that earlier candidates had at the same rung."""
    return not earlier or bool(score >= np.percentile(earlier, 100 * (1 - 1 / reduction)))
