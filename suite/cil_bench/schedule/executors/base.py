"""Defines the executor, which runs a study's jobs."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Self

from cil_bench.schedule.coordinator import Coordinator
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import Hardware
from cil_bench.worker.jobs import Workspace


class Executor(ABC):
    """Runs jobs. It starts nothing until that is needed, so a finished study is reported at once."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    @abstractmethod
    def hardware(self) -> Hardware:
        """Returns what the trials will run on. It raises `InputError` if the spec's resources cannot be met."""

    @abstractmethod
    def run(self, coordinator: Coordinator, workspace: Workspace, storage: Storage, inputs: Collection[str]) -> None:
        """Runs the coordinator's jobs until it has no more. `inputs` are the cache entries that they read."""
