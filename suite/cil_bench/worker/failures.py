"""Says why a trial has failed, as nearly as can be found out."""

import traceback
from collections.abc import Collection
from contextlib import suppress

from cil_bench.base.errors import DivergedError, InputError
from cil_bench.base.files import UnwritableCacheError
from cil_bench.base.tracebacks import own_frames
from cil_bench.store.checkpoints import Checkpoints
from cil_bench.store.records import Failure
from cil_bench.training.divergence import DivergenceWatcher
from cil_bench.worker.devices import UnusableGpuError, is_out_of_gpu_memory
from cil_bench.worker.task_runner import TaskRunner


def failure_of(error: Exception, own_modules: Collection[str]) -> Failure:
    """Returns what the trial's record keeps of an error. `own_modules` have the code of its head and parts."""
    return Failure(
        cause=cause_of(error),
        traceback="".join(traceback.format_exception(error)),
        frames=own_frames(error, own_modules),
        diverged=isinstance(error, DivergedError),
    )


def cause_of(error: Exception) -> str:
    """Returns the line that tells a user why a trial failed."""
    if isinstance(error, DivergedError | InputError | UnusableGpuError | UnwritableCacheError):
        return str(error)
    operation, is_not_deterministic, _ = str(error).partition(" does not have a deterministic implementation")
    if is_not_deterministic:
        return f"{operation} gives other numbers in every run on a GPU. To accept that, set train.deterministic: false."
    if isinstance(error, MemoryError) or is_out_of_gpu_memory(error):
        return "out of memory. Lower train.batch_size or dataset.image_size, or raise resources.gpus to share less."
    return f"{type(error).__name__}: {error}"


def trace_divergence(runner: TaskRunner, checkpoints: Checkpoints, task: int, epoch: int) -> DivergedError | None:
    """Trains from the last checkpoint to the `epoch` that diverged, and returns an error that names what was to blame.

    It returns `None` if the fault does not recur, or the search for it fails. `task` and `epoch` count from 0.
    """
    # The watcher needs more memory than training does, and its failure must not hide the divergence.
    with suppress(Exception):
        before_task = checkpoints.latest_task()
        learner = runner.learner_for_task(before_task["learner"] if before_task else None, task)
        DivergenceWatcher(learner, from_epoch=epoch)
        training = runner.open_task(learner, task)
        try:
            for _ in training.epochs(checkpoints.unfinished(task)):
                if training.ctx.epoch > epoch:
                    break
        except DivergedError as error:
            return error
    return None
