"""Finds the stored trials that began as a new one does, so that it trains only the tasks that are new."""

from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from cil_bench.base.hashing import digest
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoint_names import TRIALS
from cil_bench.store.storage import Storage
from cil_bench.store.stored_trials import StoredTrials


class _Stored(NamedTuple):
    key: str
    finished_tasks: list[str]


class Forerunners:
    """No part can see a later task. So trials that agree in all else are one training until their tasks differ."""

    def __init__(self, stored: StoredTrials, storage: Storage) -> None:
        self._stored = stored
        self._storage = storage

    def of(self, trial: Trial) -> dict[str, int]:
        """By their keys, how many of this trial's first tasks they have finished."""
        return {
            other.key: len([*takewhile(bool, map(str.__eq__, _task_digests(trial), other.finished_tasks))])
            for other in self._by_lineage.get(trial.lineage, [])
            if other.key != trial.key
        }

    @cached_property
    def _by_lineage(self) -> dict[str, list[_Stored]]:
        found = defaultdict(list)
        for key in self._storage.names(TRIALS):
            if (record := self._stored.record(key)) and record.steps:
                finished = _task_digests(record.trial)[: len(record.steps)]
                found[record.trial.lineage].append(_Stored(key, finished))
        return found


def _task_digests(trial: Trial) -> list[str]:
    return [digest([entry.model_dump() for entry in task]) for task in trial.tasks]
