"""The driver's side of a set of workers: which job gets which resources, and what its end means."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors.packing import Packing
from cil_bench.worker.jobs import Event, Job, Workspace

Request = dict[str, float]
"""One trial's resources, under Ray's names."""

# Tune keeps every trial of an experiment in memory, so a long study is several experiments.
_JOBS_PER_SLOT_AND_EXPERIMENT = 100
_COUNT_SLOTS_EVERY_SECONDS = 5.0
_CAUSES = {
    "running low on memory": "Ray ended it because its node ran out of memory",
    "outofmemoryerror": "Ray ended it because its node ran out of memory",
    "node has died": "its node was lost",
    "node was terminated": "its node was lost",
    "actorunavailableerror": "its node or its process no longer answers",
    "worker process has died": "its process crashed or was killed, as the system does when memory runs out",
}


class Nodes(Protocol):
    def capacity(self, request: Request) -> int:
        """How many such trials can run at once."""

    def check_newcomers(self) -> None:
        """Raises InputError for a node that cannot take part."""


@dataclass
class _Given:
    job: Job
    request: Request
    tasks_done: int = 0
    has_failed: bool = False
    needs_more_memory: bool = False


class Dispatcher:
    """For one Tune experiment."""

    def __init__(
        self, coordinator: Coordinator, workspace: Workspace, request: Request, nodes: Nodes, packing: Packing | None
    ) -> None:
        self._coordinator = coordinator
        self._workspace = workspace.model_dump_json()
        self._request = request
        self._nodes = nodes
        self._packing = packing
        self._open: dict[str, _Given] = {}
        self._count = 0
        self._count_slots()
        self._error: Exception | None = None

    @property
    def is_exhausted(self) -> bool:
        return self._coordinator.queue.is_empty or self._count >= _JOBS_PER_SLOT_AND_EXPERIMENT * max(self._slots, 1)

    def next_config(self, trial_id: str) -> dict[str, Any] | None:
        # One job more than there are slots is queued, so that Tune reuses workers and an autoscaler sees demand.
        job = self._coordinator.take() if len(self._open) <= self._slots else None
        if job is None:
            return None
        request = self._request
        if self._packing:
            share = self._packing.share(job.trial)
            job = job.model_copy(update={"until_measured": not share})
            request = request | {"GPU": share or 1.0}
        self._open[trial_id] = _Given(job, request)
        self._count += 1
        return {"job": job.model_dump_json(), "workspace": self._workspace, "request": request}

    def may_continue(self, result: dict[str, Any]) -> bool:
        """Asked before a worker's next step."""
        with self._keeping_errors():
            if result["training_iteration"] == 1:
                self._nodes.check_newcomers()
        return self._error is None

    def on_result(self, trial_id: str, result: dict[str, Any]) -> None:
        with self._keeping_errors():
            if "event" in result and not self._error:
                self._report(self._open[trial_id], Event.model_validate_json(result["event"]))

    def on_end(self, trial_id: str, error: str | None = None) -> None:
        with self._keeping_errors():
            if not (given := self._open.pop(trial_id, None)) or self._error:
                return
            job = given.job
            if given.needs_more_memory:
                self._coordinator.put_back(job, "it needs more of the GPU's memory, and will share it with fewer")
            elif error and not given.has_failed:
                self._nodes.check_newcomers()
                self._coordinator.lose(job, error)
            elif job.until_measured and not given.has_failed and given.tasks_done < job.tasks:
                self._coordinator.put_back(job)
            else:
                self._coordinator.close(job)

    def on_tick(self) -> None:
        if self._error:
            raise self._error
        if time.monotonic() - self._counted >= _COUNT_SLOTS_EVERY_SECONDS:
            before = self._slots
            self._count_slots()
            if before and not self._slots:
                self._coordinator.progress.say("No node is left that can run a trial. Waiting for one to join.")

    def finish(self) -> None:
        """Tune returns normally whatever happened, so anything still open is counted as lost."""
        for trial_id in list(self._open):
            self.on_end(trial_id, "Tune dropped it")
        if self._error:
            raise self._error

    def _report(self, given: _Given, event: Event) -> None:
        if self._packing and event.is_out_of_gpu_memory and given.request["GPU"] < 1:
            self._packing.ran_out(given.job.trial, given.request["GPU"])
            given.needs_more_memory = True
            return
        if self._packing and event.gpu_share and given.job.until_measured:
            self._packing.measured(given.job.trial, event.gpu_share)
            self._count_slots()
        given.has_failed |= event.failure is not None
        given.tasks_done = len(event.results) if event.results else given.tasks_done
        self._coordinator.report(given.job, event)

    def _count_slots(self) -> None:
        request = self._request | {"GPU": self._packing.smallest} if self._packing else self._request
        self._coordinator.progress.slots = self._slots = self._nodes.capacity(request)
        self._counted = time.monotonic()

    @contextlib.contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Tune would blame the trial for a fault of the driver, such as a full disk, and carry on."""
        try:
            yield
        except Exception as error:
            self._error = self._error or error


def cause_of_death(report: str) -> str:
    """A few words, from Ray's long report."""
    known = next((words for sign, words in _CAUSES.items() if sign in report.lower()), None)
    return known or (report.strip() or "Ray gave no cause").splitlines()[-1][:200]
