"""`cil-bench run`: from a plan to a leaderboard."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from cil_bench.data.sources.published import Absent
from cil_bench.study.code_version import code_version
from cil_bench.study.coordinator import Coordinator
from cil_bench.study.entrant import Entrant
from cil_bench.study.executors.base import Executor, make_executor
from cil_bench.study.figures import write_figures
from cil_bench.study.folder import OutputFolder
from cil_bench.study.inputs import Inputs
from cil_bench.study.jobs import Workspace
from cil_bench.study.plan import Plan, plan_of
from cil_bench.study.progress import Progress
from cil_bench.study.publisher import Publisher
from cil_bench.study.storage import Storage
from cil_bench.study.tracking.tracker import Tracker
from cil_leaderboard import Leaderboard


@dataclass(frozen=True)
class RunOptions:
    out: Path
    executor: str = "ray"
    address: str | None = None
    tracking_uri: str | None = None


def run_study(plan: Plan, options: RunOptions, console: Console) -> Leaderboard:
    """Runs whatever is not finished. However it ends, the files say what is finished and what is not."""
    folder = OutputFolder(options.out)
    folder.check_usable()
    plan = _with_images(plan, console)
    progress = Progress(console, plan.spec.checkpoints.share_first_task)
    with ExitStack() as stack:
        executor = stack.enter_context(make_executor(options.executor, options.address, plan))
        tracker = None if options.tracking_uri == "none" else Tracker(options.tracking_uri, folder, progress.say)
        inputs = Inputs(plan, progress.say)
        manifest = stack.enter_context(folder.claimed())
        storage = _take_storage(plan, folder, manifest.id)
        stack.callback(storage.release)
        precision = manifest.precision or executor.hardware().precision
        elsewhere = storage.location if plan.spec.checkpoints.storage else None
        manifest = manifest.model_copy(update={"name": plan.spec.name, "precision": precision, "storage": elsewhere})
        if tracker:
            stack.enter_context(tracker.running(manifest))

        entrants = [
            Entrant(setting, index, inputs, folder, precision)
            for setting in plan.settings
            for index in range(len(setting.methods))
        ]
        publisher = Publisher(folder, manifest, tracker)
        coordinator = Coordinator(entrants, publisher, storage, progress, plan.spec.checkpoints.share_first_task)
        try:
            progress.say(f"{plan.spec.name}: {progress.summary()}, in {folder.path}")
            if not coordinator.agenda.is_empty:
                workspace = _workspace(plan, inputs, storage, executor)
                with progress:
                    executor.run(coordinator, workspace, storage, inputs.entries)
            coordinator.prune_searches()
        finally:
            leaderboard = publisher.write_files(entrants)
        for path in publisher.write_tuned_specs(plan, entrants):
            progress.say(f"The chosen settings are in {path}")
        if earlier := publisher.manifest.earlier:
            progress.say(f"Results that this spec no longer asks for ({len(earlier)}) are kept in earlier.csv.")
        if figures := write_figures(folder, publisher.manifest.rows if plan.spec.figures else []):
            progress.say(f"The figures are in {' and '.join(dict.fromkeys(str(path.parent) for path in figures))}")
        if plan.spec.figures:
            publisher.write_files(entrants, with_plots=True)
        progress.say(f"The leaderboard is in {folder.path / 'leaderboard' / 'index.html'}")
        if tracker:
            tracker.send_overview(publisher.manifest, leaderboard.ranking)
    return leaderboard


def default_folder(plan: Plan) -> Path:
    return Path("runs") / (re.sub(r"[^\w.-]+", "-", plan.spec.name).strip(".-") or "study")


def _with_images(plan: Plan, console: Console) -> Plan:
    """Fetches the data sets that are missing and can be fetched."""
    sources = dict.fromkeys(source for setting in plan.settings for source in setting.sources)
    missing = [(source.archive, source.packed) for source in sources if isinstance(source, Absent) and source.archive]
    for archive, packed in missing:
        archive.fetch(packed, console)
    return plan_of(plan.document, plan.spec.name) if missing else plan


def _take_storage(plan: Plan, folder: OutputFolder, study_id: str) -> Storage:
    stated, key = plan.spec.checkpoints.storage, ("checkpoints", "storage")
    if stated is None:
        return Storage.take_over(folder.checkpoints)
    root = stated.rstrip("/") if "://" in stated else plan.document.path(key, stated)
    try:
        return Storage.take_over(f"{root}/{study_id}")
    except Exception as error:
        # Each kind of storage has exceptions of its own.
        raise plan.document.error(key, f"cannot write to {root}: {error}") from None


def _workspace(plan: Plan, inputs: Inputs, storage: Storage, executor: Executor) -> Workspace:
    return Workspace(
        storage=storage.location,
        lease=storage.lease,
        use_gpu=executor.hardware().use_gpu,
        checkpoint_seconds=plan.spec.checkpoints.every_seconds,
        share_first_task=plan.spec.checkpoints.share_first_task,
        plugin_archive=inputs.plugin_archive,
        plugin_modules=[plugin.stem for plugin in plan.plugins],
        code_version=code_version(),
    )
