"""Decides, on the driver, which job gets which resources on Ray, and what the end of each job means."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors.packing import Packing
from cil_bench.worker.jobs import Event, Job, Workspace

# A request holds one trial's resources under Ray's names, such as {"CPU": 1, "GPU": 0.5}.
Request = dict[str, float]

# Tune keeps every trial of an experiment in memory, so a long study is several experiments.
_JOBS_PER_SLOT_AND_EXPERIMENT = 100
_COUNT_SLOTS_EVERY_SECONDS = 5.0
# These are phrases in Ray's reports, and what we tell the user for each.
_CAUSES = {
    "running low on memory": "Ray ended it because its node ran out of memory",
    "outofmemoryerror": "Ray ended it because its node ran out of memory",
    "node has died": "its node was lost",
    "node was terminated": "its node was lost",
    "actorunavailableerror": "its node or its process no longer answers",
    "worker process has died": "its process crashed or was killed, as the system does when memory runs out",
}


class Nodes(Protocol):
    """Answers what the dispatcher needs to know of a cluster."""

    def capacity(self, request: Request) -> int:
        """Returns how many trials with this request can run at once."""

    def check_newcomers(self) -> None:
        """Raises InputError for a node that cannot take part."""


@dataclass
class _Assignment:
    """Holds a job that Tune has been given, its resources, and what its events have said so far."""

    job: Job
    request: Request
    tasks_done: int = 0
    has_failed: bool = False
    needs_more_memory: bool = False


class Dispatcher:
    """Stands between the coordinator and one Tune experiment. `trial_id` is always Tune's name for a job."""

    def __init__(
        self, coordinator: Coordinator, workspace: Workspace, request: Request, nodes: Nodes, packing: Packing | None
    ) -> None:
        self._coordinator = coordinator
        self._workspace = workspace.model_dump_json()
        self._request = request
        self._nodes = nodes
        self._packing = packing
        self._open: dict[str, _Assignment] = {}
        self._jobs_given = 0
        self._count_slots()
        self._error: Exception | None = None

    @property
    def is_exhausted(self) -> bool:
        """Whether this experiment gets no further job."""
        most_jobs = _JOBS_PER_SLOT_AND_EXPERIMENT * max(self._slots, 1)
        return self._coordinator.queue.is_empty or self._jobs_given >= most_jobs

    def next_config(self, trial_id: str) -> dict[str, Any] | None:
        """Returns the next job as Tune's config, or `None` if none should start now."""
        # One job more than there are slots is queued, so that Tune reuses workers and an autoscaler sees demand.
        if len(self._open) > self._slots:
            return None
        job = self._coordinator.take()
        if job is None:
            return None
        request = self._request
        if self._packing:
            share = self._packing.share(job.trial)
            job = job.model_copy(update={"until_measured": not share})
            request = request | {"GPU": share or 1.0}
        self._open[trial_id] = _Assignment(job, request)
        self._jobs_given += 1
        return {"job": job.model_dump_json(), "workspace": self._workspace, "request": request}

    def may_continue(self, result: dict[str, Any]) -> bool:
        """Says whether a worker may go on after this result. A worker's first result has its node checked."""
        with self._keeping_errors():
            if result["training_iteration"] == 1:
                self._nodes.check_newcomers()
        return self._error is None

    def on_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """Passes a worker's event on to the coordinator."""
        with self._keeping_errors():
            if "event" in result and not self._error:
                self._report(self._open[trial_id], Event.model_validate_json(result["event"]))

    def on_end(self, trial_id: str, error: str | None = None) -> None:
        """Tells the coordinator whether a job that Tune has ended is done, lost, or to be run again."""
        with self._keeping_errors():
            assignment = self._open.pop(trial_id, None)
            if not assignment or self._error:
                return
            job = assignment.job
            if assignment.needs_more_memory:
                self._coordinator.put_back(job, "it needs more of the GPU's memory, and will share it with fewer")
            elif error and not assignment.has_failed:
                self._nodes.check_newcomers()
                self._coordinator.lose(job, error)
            elif job.until_measured and not assignment.has_failed and assignment.tasks_done < job.tasks:
                self._coordinator.put_back(job)
            else:
                self._coordinator.close(job)

    def on_tick(self) -> None:
        """Raises a fault of the driver, and counts the slots now and then. Tune calls it in every round of its loop."""
        if self._error:
            raise self._error
        if time.monotonic() - self._slots_counted_at >= _COUNT_SLOTS_EVERY_SECONDS:
            before = self._slots
            self._count_slots()
            if before and not self._slots:
                self._coordinator.progress.say("No node is left that can run a trial. Waiting for one to join.")

    def finish(self) -> None:
        """Counts every job that is still open as lost, since Tune returns normally whatever happened."""
        for trial_id in list(self._open):
            self.on_end(trial_id, "Tune dropped it")
        if self._error:
            raise self._error

    def _report(self, assignment: _Assignment, event: Event) -> None:
        if self._packing and event.is_out_of_gpu_memory and assignment.request["GPU"] < 1:
            self._packing.ran_out(assignment.job.trial, assignment.request["GPU"])
            assignment.needs_more_memory = True
            return
        if self._packing and event.gpu_share and assignment.job.until_measured:
            self._packing.measured(assignment.job.trial, event.gpu_share)
            self._count_slots()
        assignment.has_failed |= event.failure is not None
        if event.results:
            assignment.tasks_done = len(event.results)
        self._coordinator.report(assignment.job, event)

    def _count_slots(self) -> None:
        request = self._request | {"GPU": self._packing.smallest} if self._packing else self._request
        self._slots = self._nodes.capacity(request)
        self._coordinator.progress.slots = self._slots
        self._slots_counted_at = time.monotonic()

    @contextlib.contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Keeps a fault of the driver, such as a full disk, for `on_tick`. Tune would blame a trial and carry on."""
        try:
            yield
        except Exception as error:
            if self._error is None:
                self._error = error


def cause_of_death(report: str) -> str:
    """Returns a few words on why a worker died, from Ray's long report."""
    for phrase, cause in _CAUSES.items():
        if phrase in report.lower():
            return cause
    lines = report.strip().splitlines()
    return lines[-1][:200] if lines else "Ray gave no cause"
