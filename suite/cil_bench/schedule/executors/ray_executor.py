"""Runs a study on Ray, which is not even imported unless there is something to train."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from cil_bench.plan.settings import Plan
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors.base import Executor
from cil_bench.schedule.executors.dispatcher import Dispatcher, Request
from cil_bench.schedule.executors.packing import Packing
from cil_bench.schedule.executors.ray_environment import scratch_folder
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import Hardware, gpu_count, inspect_hardware, refuse_unusable_gpu
from cil_bench.worker.jobs import Workspace


class RayExecutor(Executor):
    """Runs the jobs as Tune trials, on the cluster at `address` or on a private Ray."""

    def __init__(self, plan: Plan, address: str | None, say: Callable[[str], None]) -> None:
        self._plan = plan
        self._address = address
        self._say = say
        self._stack = ExitStack()

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def _scratch(self) -> Path:
        return self._stack.enter_context(scratch_folder())

    @cached_property
    def _request(self) -> Request:
        """One trial's resources. Asking for them the first time connects to Ray."""
        from cil_bench.schedule.executors import ray_cluster, ray_nodes

        if not self._address and self._plan.spec.resources.gpus and not gpu_count():
            refuse_unusable_gpu()
        patience = self._plan.spec.resources.wait_seconds
        self._stack.enter_context(ray_cluster.connected(self._address, self._scratch, patience))
        return ray_nodes.trial_request(self._plan, self._say if self._address else None)

    @cached_property
    def _hardware(self) -> Hardware:
        from cil_bench.schedule.executors import ray_nodes

        request = self._request
        return ray_nodes.cluster_hardware(request) if self._address else inspect_hardware(bool(request["GPU"]))

    def hardware(self) -> Hardware:
        return self._hardware

    def run(self, coordinator: Coordinator, workspace: Workspace, storage: Storage, inputs: Collection[str]) -> None:
        from cil_bench.schedule.executors import ray_nodes, ray_tune

        nodes = ray_nodes.CheckedNodes(self._request, self._plan, storage if self._address else None)
        nodes.check_newcomers()
        if self._address:
            # Other nodes do not have this machine's cache.
            for entry in sorted(inputs):
                storage.publish(entry)
        packing = Packing() if self._plan.spec.resources.gpus == "pack" else None
        slots = nodes.capacity(self._request)
        trials = sum(len(method.setting.streams) for method in coordinator.methods)
        has_search = any(method.search for method in coordinator.methods)
        if not workspace.use_gpu and not has_search and 2 * trials <= slots:
            coordinator.progress.say("Most cores will be idle. A higher resources.cpus gives each trial more.")
        while not coordinator.queue.is_empty:
            dispatcher = Dispatcher(coordinator, workspace, self._request, nodes, packing)
            ray_tune.run_experiment(dispatcher, self._scratch)
