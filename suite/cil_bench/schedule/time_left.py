"""How long a run still needs, from the pace of each method so far."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.spec.trial import Trial


@dataclass
class _Pace:
    seconds: float = 0.0
    cost: float = 0.0


class TimeLeft:
    """First and later tasks are timed apart. A method that has not run yet goes at the pace of those that have."""

    def __init__(self, shares_first_tasks: bool) -> None:
        self._shares_first_tasks = shares_first_tasks
        self._paces: dict[tuple[object, ...], _Pace] = defaultdict(_Pace)
        self._tasks_done: dict[str, float] = {}

    def reach(self, trial: Trial, tasks_done: float) -> None:
        """For work that was resumed or shared, which says nothing about the pace."""
        self._tasks_done[trial.key] = tasks_done

    def advance(self, method: MethodTrials, trial: Trial, tasks_done: float, seconds: float, task: int) -> None:
        """`seconds` were spent in `task`, counting from 0."""
        cost = method.cost(trial, tasks_done) - method.cost(trial, self._tasks_done.get(trial.key, 0))
        for likeness in _likenesses(method, is_first=not task):
            self._paces[likeness].seconds += seconds
            self._paces[likeness].cost += max(0.0, cost)
        self.reach(trial, tasks_done)

    def seconds(self, to_come: Iterable[tuple[MethodTrials, Trial]], slots: int) -> float | None:
        """`None` while there is nothing to go by. A shared first task is counted once."""
        left = []
        first_tasks = set()
        for method, trial in sorted(to_come, key=lambda pair: not self._tasks_done.get(pair[1].key)):
            done = self._tasks_done.get(trial.key, 0)
            if self._shares_first_tasks and trial.first_task_key in first_tasks:
                done = max(done, 1)
            first_tasks.add(trial.first_task_key)
            first, later = (self._pace(method, is_first) for is_first in (True, False))
            if first is None or later is None:
                return None
            so_far, with_first, whole = (method.cost(trial, n) for n in (done, max(done, 1), len(trial.tasks)))
            left.append(first * (with_first - so_far) + later * (whole - with_first))
        return max(sum(left) / max(slots, 1), *left) if left and any(p.cost for p in self._paces.values()) else None

    def _pace(self, method: MethodTrials, is_first: bool) -> float | None:
        paces = (self._paces[likeness] for likeness in _likenesses(method, is_first))
        # Beside a method that trains, one that does not is taken to cost nothing.
        return next((pace.seconds / pace.cost for pace in paces if pace.cost), None if method.trains else 0.0)


def _likenesses(method: MethodTrials, is_first: bool) -> list[tuple[object, ...]]:
    """The groups whose pace may stand for this method's, the nearest first."""
    return [(method, is_first), (method.trains, is_first), (method,), (method.trains,)]
