"""Estimates how long a run still needs, from the pace of each method so far."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.spec.trial import Trial


@dataclass
class _Pace:
    """Adds up the seconds that some work took, and its cost as `MethodTrials.cost` counts it."""

    seconds: float = 0.0
    cost: float = 0.0


class TimeLeft:
    """Times first and later tasks apart. A method that has not run yet goes at the pace of those that have."""

    def __init__(self, shares_first_tasks: bool) -> None:
        self._shares_first_tasks = shares_first_tasks
        self._paces: dict[tuple[object, ...], _Pace] = defaultdict(_Pace)
        self._tasks_done: dict[str, float] = {}

    def reach(self, trial: Trial, tasks_done: float) -> None:
        """Notes how far a trial has come by work that was resumed or shared, which says nothing about the pace."""
        self._tasks_done[trial.key] = tasks_done

    def advance(self, method: MethodTrials, trial: Trial, tasks_done: float, seconds: float, task: int) -> None:
        """Notes that a trial has trained up to `tasks_done`, in so many `seconds` of `task`, which counts from 0."""
        cost = method.cost(trial, tasks_done) - method.cost(trial, self._tasks_done.get(trial.key, 0))
        for group in _pace_groups(method, is_first=task == 0):
            self._paces[group].seconds += seconds
            self._paces[group].cost += max(0.0, cost)
        self.reach(trial, tasks_done)

    def seconds(self, to_come: Iterable[tuple[MethodTrials, Trial]], slots: int) -> float | None:
        """Returns the time that these trials need, `slots` at once, or `None` while there is nothing to go by."""
        seconds_by_trial = []
        counted_first_tasks = set()
        # Trials that have begun come first, so that a shared first task is counted with the one that trains it.
        for method, trial in sorted(to_come, key=self._has_not_begun):
            tasks_done = self._tasks_done.get(trial.key, 0)
            if self._shares_first_tasks and trial.first_task_key in counted_first_tasks:
                tasks_done = max(tasks_done, 1)
            counted_first_tasks.add(trial.first_task_key)
            seconds = self._seconds_of(method, trial, tasks_done)
            if seconds is None:
                return None
            seconds_by_trial.append(seconds)
        has_measured = any(pace.cost for pace in self._paces.values())
        if not seconds_by_trial or not has_measured:
            return None
        # However many slots there are, the run takes as long as its longest trial.
        return max(sum(seconds_by_trial) / max(slots, 1), max(seconds_by_trial))

    def _has_not_begun(self, method_and_trial: tuple[MethodTrials, Trial]) -> bool:
        _, trial = method_and_trial
        return not self._tasks_done.get(trial.key)

    def _seconds_of(self, method: MethodTrials, trial: Trial, tasks_done: float) -> float | None:
        first_pace = self._pace(method, is_first=True)
        later_pace = self._pace(method, is_first=False)
        if first_pace is None or later_pace is None:
            return None
        cost_so_far = method.cost(trial, tasks_done)
        cost_with_first_task = method.cost(trial, max(tasks_done, 1))
        whole_cost = method.cost(trial)
        return first_pace * (cost_with_first_task - cost_so_far) + later_pace * (whole_cost - cost_with_first_task)

    def _pace(self, method: MethodTrials, is_first: bool) -> float | None:
        """Returns the seconds for a unit of cost, as measured in the nearest group that has run."""
        for group in _pace_groups(method, is_first):
            pace = self._paces[group]
            if pace.cost:
                return pace.seconds / pace.cost
        # Beside a method that trains, one that does not is taken to cost nothing.
        return None if method.trains else 0.0


def _pace_groups(method: MethodTrials, is_first: bool) -> list[tuple[object, ...]]:
    """Returns the groups of work whose pace may stand for this method's, the nearest first."""
    return [(method, is_first), (method.trains, is_first), (method,), (method.trains,)]
