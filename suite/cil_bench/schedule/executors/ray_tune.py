"""Runs each job as a Ray Tune trial. The coordinator is Tune's searcher, so jobs can depend on earlier results."""

import contextlib
import io
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from ray import tune

from cil_bench.plan.settings import Plan
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors import ray_cluster
from cil_bench.schedule.executors.base import Executor
from cil_bench.schedule.executors.ray_environment import scratch_folder
from cil_bench.schedule.executors.ray_trial import CilTrial
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import Hardware, gpu_count, inspect_hardware, refuse_unusable_gpu
from cil_bench.worker.jobs import Event, Job, Workspace

# Tune keeps every trial of an experiment in memory, so a long study is several experiments.
_JOBS_PER_SLOT_AND_EXPERIMENT = 100
_CHECK_NODES_EVERY_SECONDS = 5.0


class RayExecutor(Executor):
    def __init__(self, plan: Plan, address: str | None) -> None:
        self._plan, self._address = plan, address
        self._stack = ExitStack()

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def _scratch(self) -> Path:
        return self._stack.enter_context(scratch_folder())

    @cached_property
    def _request(self) -> ray_cluster.Request:
        if not self._address and self._plan.spec.resources.gpus and not gpu_count():
            refuse_unusable_gpu()
        self._stack.enter_context(ray_cluster.connected(self._address, self._scratch))
        return ray_cluster.trial_request(self._plan)

    @cached_property
    def _hardware(self) -> Hardware:
        request = self._request
        return ray_cluster.cluster_hardware(request) if self._address else inspect_hardware(bool(request["GPU"]))

    def hardware(self) -> Hardware:
        return self._hardware

    def run(self, coordinator: Coordinator, workspace: Workspace, storage: Storage, inputs: Collection[str]) -> None:
        if self._address:
            ray_cluster.check_nodes(self._request, self._plan, storage)
            for entry in sorted(inputs):
                storage.publish(entry)
        slots, trials = ray_cluster.capacity(self._request), sum(len(e.setting.streams) for e in coordinator.methods)
        if not workspace.use_gpu and 2 * trials <= slots and not any(e.search for e in coordinator.methods):
            coordinator.progress.say("Most cores will be idle. A higher resources.cpus gives each trial more.")
        while not coordinator.agenda.is_empty:
            dispatcher = _Dispatcher(coordinator, workspace, self._request)
            tuner = tune.Tuner(
                tune.with_resources(CilTrial, tune.PlacementGroupFactory([self._request])),
                tune_config=tune.TuneConfig(
                    search_alg=_JobSearcher(dispatcher),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=str(self._scratch / "tune"),
                    callbacks=[_Listener(dispatcher)],
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    verbose=0,
                ),
            )
            with contextlib.redirect_stdout(io.StringIO()):
                tuner.fit()
            dispatcher.finish()


class _Dispatcher:
    """The driver's side of one Tune experiment."""

    def __init__(self, coordinator: Coordinator, workspace: Workspace, request: ray_cluster.Request) -> None:
        self._coordinator, self._workspace, self._request = coordinator, workspace.model_dump_json(), request
        self._jobs: dict[str, Job] = {}
        self._given = 0
        self._count_slots()
        self._error: Exception | None = None

    def next_config(self, trial_id: str) -> Any:
        if self._coordinator.agenda.is_empty or self._given >= _JOBS_PER_SLOT_AND_EXPERIMENT * max(self._slots, 1):
            return tune.search.Searcher.FINISHED
        # One job more than there are slots is queued, so that Tune reuses workers and an autoscaler sees demand.
        job = self._coordinator.take() if len(self._jobs) <= self._slots else None
        if job is None:
            return None
        self._jobs[trial_id] = job
        self._given += 1
        return {"job": job.model_dump_json(), "workspace": self._workspace}

    def on_result(self, trial_id: str, result: dict[str, Any]) -> None:
        with self._keeping_errors():
            if "event" in result:
                self._coordinator.report(self._jobs[trial_id], Event.model_validate_json(result["event"]))

    def on_end(self, trial_id: str, error: BaseException | None = None) -> None:
        with self._keeping_errors():
            if job := self._jobs.pop(trial_id, None):
                if error is None:
                    self._coordinator.close(job)
                else:
                    self._coordinator.lose(job, type(getattr(error, "cause", None) or error).__name__)

    def on_tick(self) -> None:
        if self._error:
            raise self._error
        if time.monotonic() - self._counted >= _CHECK_NODES_EVERY_SECONDS:
            before = self._slots
            self._count_slots()
            if before and not self._slots:
                self._coordinator.progress.say("No node is left that can run a trial. Waiting for one to join.")

    def finish(self) -> None:
        """`fit` returns normally whatever happened, so anything still open is counted as lost."""
        for trial_id in list(self._jobs):
            self.on_end(trial_id, ConnectionError())
        if self._error:
            raise self._error

    def _count_slots(self) -> None:
        self._slots: int = ray_cluster.capacity(self._request)
        self._counted = time.monotonic()
        self._coordinator.progress.slots = self._slots

    @contextlib.contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """Tune would blame the trial for a fault of the driver, such as a full disk, and carry on."""
        try:
            yield
        except Exception as error:
            self._error = self._error or error


class _NotSaved:
    """Tune pickles its searcher and callbacks into snapshots that we never restore."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _JobSearcher(_NotSaved, tune.search.Searcher):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        return self._dispatcher.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The listener handles this: it also gets the error."""


class _Listener(_NotSaved, tune.Callback):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        self._dispatcher.on_result(trial.trial_id, result)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._dispatcher.on_end(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._dispatcher.on_end(trial.trial_id, trial.get_pickled_error() or ConnectionError())

    def on_step_end(self, iteration: int, trials: list[Any], **_: Any) -> None:
        self._dispatcher.on_tick()
