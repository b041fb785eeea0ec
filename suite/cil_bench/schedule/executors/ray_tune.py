"""Runs each job as a Ray Tune trial. The coordinator is Tune's searcher, so jobs can depend on earlier results."""

import contextlib
import io
import pickle
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from ray import tune

from cil_bench.plan.settings import Plan
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors import ray_cluster, ray_nodes
from cil_bench.schedule.executors.base import Executor
from cil_bench.schedule.executors.dispatcher import Dispatcher, Request, cause_of_death
from cil_bench.schedule.executors.packing import Packing
from cil_bench.schedule.executors.ray_environment import scratch_folder
from cil_bench.schedule.executors.ray_trial import CilTrial
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import Hardware, gpu_count, inspect_hardware, refuse_unusable_gpu
from cil_bench.worker.jobs import Workspace


class RayExecutor(Executor):
    def __init__(self, plan: Plan, address: str | None, say: Callable[[str], None]) -> None:
        self._plan, self._address, self._say = plan, address, say
        self._stack = ExitStack()

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def _scratch(self) -> Path:
        return self._stack.enter_context(scratch_folder())

    @cached_property
    def _request(self) -> Request:
        if not self._address and self._plan.spec.resources.gpus and not gpu_count():
            refuse_unusable_gpu()
        patience = self._plan.spec.resources.wait_seconds
        self._stack.enter_context(ray_cluster.connected(self._address, self._scratch, patience))
        return ray_nodes.trial_request(self._plan, self._say if self._address else None)

    @cached_property
    def _hardware(self) -> Hardware:
        request = self._request
        return ray_nodes.cluster_hardware(request) if self._address else inspect_hardware(bool(request["GPU"]))

    def hardware(self) -> Hardware:
        return self._hardware

    def run(self, coordinator: Coordinator, workspace: Workspace, storage: Storage, inputs: Collection[str]) -> None:
        nodes = ray_nodes.CheckedNodes(self._request, self._plan, storage if self._address else None)
        nodes.check_newcomers()
        for entry in sorted(inputs) if self._address else ():
            storage.publish(entry)
        packing = Packing() if self._plan.spec.resources.gpus == "pack" else None
        slots, trials = nodes.capacity(self._request), sum(len(e.setting.streams) for e in coordinator.methods)
        if not workspace.use_gpu and 2 * trials <= slots and not any(e.search for e in coordinator.methods):
            coordinator.progress.say("Most cores will be idle. A higher resources.cpus gives each trial more.")
        while not coordinator.agenda.is_empty:
            dispatcher = Dispatcher(coordinator, workspace, self._request, nodes, packing)
            tuner = tune.Tuner(
                CilTrial,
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


class _NotSaved:
    """Tune pickles its searcher and callbacks into snapshots that we never restore."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _JobSearcher(_NotSaved, tune.search.Searcher):
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        return self.FINISHED if self._dispatcher.is_exhausted else self._dispatcher.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The listener handles this: it also gets the error."""


class _Listener(_NotSaved, tune.Callback):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        self._dispatcher.on_result(trial.trial_id, result)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._dispatcher.on_end(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._dispatcher.on_end(trial.trial_id, _cause_of_death(trial))

    def on_step_end(self, iteration: int, trials: list[Any], **_: Any) -> None:
        self._dispatcher.on_tick()


def _cause_of_death(trial: Any) -> str:
    # Tune's own getters read its storage, which these files have not reached yet.
    if trial.pickled_error_file:
        error = pickle.loads(Path(trial.pickled_error_file).read_bytes())
        return cause_of_death(f"{type(cause := getattr(error, 'cause', None) or error).__name__}: {cause}")
    return cause_of_death(Path(trial.error_file).read_text() if trial.error_file else "")
