"""`cil-bench run`: plan, prepare, schedule, report."""

from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from cil_bench.plan.settings import Plan
    from cil_leaderboard import Leaderboard


@dataclass(frozen=True)
class RunOptions:
    out: str | Path | None
    """By default `runs/<name>`."""
    executor: str = "ray"
    address: str | None = None
    tracking_uri: str | None = None
    keep: str = "tasks"
    """The checkpoints that stay: those of all `tasks`, or each trial's `last`."""


def run_study(plan: "Plan", options: RunOptions, console: "Console") -> "Leaderboard":
    """Runs whatever is not finished. However it ends, the files say what is finished and what is not."""
    # Here, because the package imports this module at once; see its __init__.
    from cil_bench.commands.estimate.disk import refuse_if_too_large
    from cil_bench.commands.estimate.study import outlook_of
    from cil_bench.plan.data_identity import places_of
    from cil_bench.report.publisher import Publisher
    from cil_bench.report.resolved_spec import write_resolved_spec
    from cil_bench.report.up_to_date import Freshness
    from cil_bench.schedule.coordinator import Coordinator
    from cil_bench.schedule.executors.choice import make_executor
    from cil_bench.schedule.method_trials import trials_by_method
    from cil_bench.schedule.progress import Progress
    from cil_bench.schedule.training_run import leased_storage, train_remaining
    from cil_bench.store.activity import beating
    from cil_bench.store.downloads import with_downloads
    from cil_bench.store.folder import default_folder
    from cil_bench.store.folder_conflicts import refuse_other_study, set_aside_other_study
    from cil_bench.store.preparation import PreparedPlan
    from cil_bench.store.remote_folder import open_folder
    from cil_bench.tracking.tracker import Tracker

    folder = open_folder(options.out or default_folder(plan.spec.name))
    folder.check_usable()
    plan = with_downloads(plan, console)
    if not options.out:
        refuse_other_study(plan, folder)
    share = plan.spec.checkpoints.share_first_task
    keeps_tasks = options.keep == "tasks"
    progress = Progress(console, share)
    with ExitStack() as stack:
        executor = stack.enter_context(make_executor(options.executor, options.address, plan, progress.say))
        tracker = None if options.tracking_uri == "none" else Tracker(options.tracking_uri, folder, progress.say)
        prepared = PreparedPlan(plan, progress.say)

        manifest = stack.enter_context(folder.claimed())
        set_aside_other_study(plan, folder, progress.say)
        storage = stack.enter_context(leased_storage(plan, folder, manifest.id))
        stack.enter_context(folder.kept_current(storage.is_held, progress.say))
        precision = manifest.precision or executor.hardware().precision
        elsewhere = storage.location if plan.spec.checkpoints.storage else None
        about = {"name": plan.spec.name, "precision": precision, "storage": elsewhere, "places": places_of(plan)}
        freshness = Freshness(folder, plan, options.tracking_uri)
        is_fresh = freshness.holds() and all(getattr(manifest, name) == value for name, value in about.items())
        manifest = manifest.model_copy(update=about)
        if not is_fresh:
            outlook = outlook_of(trials_by_method(prepared, folder, precision, manifest), folder, storage)
            refuse_if_too_large(plan, outlook, storage, keeps_tasks, progress.say)
        write_resolved_spec(prepared, precision, folder.path)
        publisher = Publisher(folder, manifest, tracker, is_fresh)

        with tracker.running(manifest) if tracker else nullcontext():
            methods = trials_by_method(prepared, folder, precision, manifest)
            reports = publisher.track, publisher.write_tables
            coordinator = Coordinator(methods, folder, storage, progress, share, *reports, keeps_tasks)
            stack.enter_context(beating(folder, progress.activity))
            try:
                progress.say(f"{plan.spec.name}: {progress.summary()}, in {folder}")
                train_remaining(prepared, coordinator, executor, storage)
            finally:
                leaderboard = publisher.write_tables(coordinator.rows(), coordinator.candidates())
            publisher.finish(plan, leaderboard, progress.say)
        if leaderboard.is_complete and (not tracker or (tracker.is_complete and not tracker.has_warned)):
            freshness.stamp()
    return leaderboard
