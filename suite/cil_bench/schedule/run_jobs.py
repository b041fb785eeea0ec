"""Trains whatever a prepared plan still lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from cil_bench.base.errors import InputError
from cil_bench.plan.settings import Plan
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors.base import Executor
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.file_systems import is_uri, refusal
from cil_bench.store.folder import OutputFolder
from cil_bench.store.storage import Storage
from cil_bench.worker.code_version import code_version
from cil_bench.worker.hardware import Hardware
from cil_bench.worker.jobs import Workspace

_EMULATED_BFLOAT16 = (
    "Warning: trials will run in bfloat16, which the spec or the folder's first run chose. "
    "No instructions for it were found on this hardware, where it can be many times slower than float32. "
    "With --set train.precision=float32, the whole study trains anew in that."
)


@contextmanager
def leased_storage(plan: Plan, folder: OutputFolder, study_id: str) -> Iterator[Storage]:
    """Opens the study's checkpoint storage under a new lease, which shuts out the workers of earlier runs."""
    stated = plan.spec.checkpoints.storage
    key = ("checkpoints", "storage")
    if stated is None:
        location = folder.checkpoints
    else:
        root = stated.rstrip("/") if is_uri(stated) else str(plan.document.path(key, stated))
        location = f"{root}/{study_id}"
    try:
        storage = Storage.take_over(location)
    except Exception as error:
        # Each kind of storage has exceptions of its own.
        if stated:
            raise plan.document.error(key, f"cannot write to {root}: {refusal(error)}") from None
        if is_uri(location):
            raise InputError(f"cannot write to --out {folder}: {refusal(error)}") from None
        raise
    try:
        yield storage
    finally:
        storage.release()


def train_remaining(prepared: PreparedPlan, coordinator: Coordinator, executor: Executor, storage: Storage) -> None:
    """Runs the coordinator's jobs to their end, and then deletes the checkpoints that only searches needed."""
    if not coordinator.queue.is_empty:
        hardware = executor.hardware()
        _warn_of_emulated_bfloat16(coordinator, hardware)
        checkpoints = prepared.plan.spec.checkpoints
        plugins = prepared.plan.catalogue.user_plugins
        workspace = Workspace(
            storage=storage.location,
            lease=storage.lease,
            use_gpu=hardware.use_gpu,
            checkpoint_seconds=checkpoints.every_seconds,
            plugin_archive=prepared.plugin_archive,
            plugins=[str(plugin.path) for plugin in plugins],
            plugin_code={str(file): content for plugin in plugins for file, content in plugin.hashes.items()},
            code_version=code_version(),
        )
        with coordinator.progress:
            executor.run(coordinator, workspace, storage, prepared.entries)
    coordinator.clear_finished_searches()


def _warn_of_emulated_bfloat16(coordinator: Coordinator, hardware: Hardware) -> None:
    """A folder keeps its precision, so a study that moves to another machine could otherwise crawl in silence."""
    precisions = {job.trial.train.precision for job in coordinator.queue.waiting.values()}
    if "bfloat16" in precisions and hardware.precision != "bfloat16":
        coordinator.progress.say(_EMULATED_BFLOAT16)
