"""Runs a study without Ray, for `--executor inline`."""

from collections.abc import Collection

from cil_bench.plan.settings import Plan
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors.base import Executor
from cil_bench.schedule.executors.post_mortem import PostMortem
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import Hardware, gpu_count, inspect_hardware, refuse_unusable_gpu
from cil_bench.worker.jobs import Workspace


class InlineExecutor(Executor):
    """Runs the jobs one after another in this process. If it `debugs`, it opens the debugger where one fails."""

    def __init__(self, plan: Plan, debugs: bool = False) -> None:
        self._plan = plan
        self._debugger = PostMortem() if debugs else None

    def hardware(self) -> Hardware:
        asked = self._plan.spec.resources.gpus
        use_gpu = bool(asked) and gpu_count() > 0
        if asked and not use_gpu:
            refuse_unusable_gpu()
            if asked != "auto":
                problem = "torch finds no GPU here. Set this to 0 or auto."
                raise self._plan.document.error(("resources", "gpus"), problem)
        return inspect_hardware(use_gpu)

    def run(self, coordinator: Coordinator, workspace: Workspace, storage: Storage, inputs: Collection[str]) -> None:
        # This imports torch, which a finished study does not need.
        from cil_bench.worker.trial_run import run_job

        while job := coordinator.take():
            is_spoiled = False
            for event in run_job(job, workspace, self._plan.catalogue, self._debugger):
                coordinator.report(job, event)
                is_spoiled |= event.spoils_worker
            coordinator.close(job)
            if self._debugger and self._debugger.has_quit:
                # The run ends as after Ctrl-C, without waiting for plots.
                raise KeyboardInterrupt
            if is_spoiled and not coordinator.queue.is_empty:
                fix = "Mend or remove that method, or use the Ray executor, which replaces the process."
                coordinator.progress.say(f"After that error this process cannot use the GPU, so the run ends. {fix}")
                return
