"""Runs a study in four stages: plan, prepare, schedule and report."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console

from cil_bench.commands.estimate.disk import refuse_if_too_large
from cil_bench.commands.run.claim import ClaimedFolder, claim_folder
from cil_bench.commands.run.publisher import Publisher, make_tracker
from cil_bench.plan.settings import Plan
from cil_bench.report.resolved_spec import write_resolved_spec
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors.factory import make_executor
from cil_bench.schedule.method_trials import MethodTrials, trials_by_method
from cil_bench.schedule.progress import Progress
from cil_bench.schedule.remaining_work import remaining_work
from cil_bench.schedule.run_jobs import train_remaining
from cil_bench.schedule.selection import Selection
from cil_bench.store.activity import writing_heartbeats
from cil_bench.store.cache.preparation import PreparedPlan, with_downloads
from cil_bench.store.folder import default_folder
from cil_bench.store.folder_conflicts import refuse_other_study
from cil_bench.store.remote_folder import open_folder
from cil_bench.worker.hardware import note_on_apple_gpu
from cil_leaderboard import Leaderboard


@dataclass(frozen=True)
class RunOptions:
    """Says where and how a study runs. None of it changes a result.

    Attributes:
        out: The output folder or its URI. By default it is `runs/<name>`.
        executor: `ray`, or `inline` to run the trials one by one in this process.
        address: A Ray cluster to join.
        tracking_uri: An MLflow server or store in place of the folder's own, or `none`.
        keep: The checkpoints that stay: those of all `tasks`, or each trial's `last`.
        selection: The trials to train. The tables hold the others too.
        debugs: Whether trials run inline, and the debugger opens where one fails.
    """

    out: str | Path | None
    executor: str = "ray"
    address: str | None = None
    tracking_uri: str | None = None
    keep: str = "tasks"
    selection: Selection = field(default_factory=Selection)
    debugs: bool = False

    @property
    def keeps_tasks(self) -> bool:
        return self.keep == "tasks"


def run_study(plan: Plan, options: RunOptions, console: Console) -> Leaderboard:
    """Runs whatever is not finished. However it ends, the files say what is finished and what is not."""
    progress = Progress(console, plan.spec.checkpoints.share_first_task, may_redraw=not options.debugs)
    say = progress.say

    # Plan: complete the plan, and refuse a wrong folder, executor or MLflow server before anything slow happens.
    folder = open_folder(options.out or default_folder(plan.spec.name))
    folder.check_usable()
    plan = with_downloads(plan, console)
    if not options.out:
        refuse_other_study(plan, folder)
    executor = make_executor(options.executor, options.address, plan, say, options.debugs)
    tracker = make_tracker(options.tracking_uri, folder, say)

    if sys.platform == "darwin" and plan.spec.resources.gpus and not options.address:
        say(note_on_apple_gpu())

    # Prepare: decode the images, try the backbones, take the folder over, and describe each method's trials.
    prepared = PreparedPlan(plan, say)
    with executor, claim_folder(folder, plan, executor.hardware, say) as claimed:
        publisher = Publisher(claimed, prepared, tracker, options.tracking_uri, say)
        methods = trials_by_method(prepared, folder, claimed.precision, claimed.manifest, options.selection)
        if not publisher.is_up_to_date:
            _check_disk(plan, methods, claimed, options.keeps_tasks, say)
        write_resolved_spec(prepared, claimed.precision, folder.path)

        # Schedule: hand out jobs until every trial has finished or failed.
        coordinator = _make_coordinator(methods, claimed, progress, publisher, options.keeps_tasks)
        with writing_heartbeats(folder, progress.activity), publisher.tracking():
            try:
                if any(method.chosen_seeds for method in methods):
                    say(f"{plan.spec.name}: {progress.summary()}, in {folder}")
                train_remaining(prepared, coordinator, executor, claimed.storage)
            finally:
                # Report: the tables are written even after Ctrl-C, and the slow files only after a whole run.
                leaderboard = publisher.write_tables(coordinator.rows(), coordinator.candidates())
            publisher.finish(leaderboard)
        publisher.mark_up_to_date(leaderboard)
    return leaderboard


def has_finished(selection: Selection, leaderboard: Leaderboard) -> bool:
    """Tells whether all the chosen trials have finished."""
    rows = [row for contest in leaderboard.contests for row in contest.rows.itertuples()]
    unfinished = [row for row in rows if row.status != "finished"]
    return not any(selection.has(row.setting, row.method, row.seed) for row in unfinished)


def _check_disk(
    plan: Plan, methods: list[MethodTrials], claimed: ClaimedFolder, keeps_tasks: bool, say: Callable[[str], None]
) -> None:
    work = remaining_work(methods, claimed.folder, claimed.storage)
    refuse_if_too_large(plan, work, claimed.storage, keeps_tasks, say)


def _make_coordinator(
    methods: list[MethodTrials], claimed: ClaimedFolder, progress: Progress, publisher: Publisher, keeps_tasks: bool
) -> Coordinator:
    """Builds the coordinator, which queues the unfinished trials and tells the publisher of every new record."""
    return Coordinator(
        methods,
        claimed.folder,
        claimed.storage,
        progress,
        shares_first_tasks=progress.shares_first_tasks,
        on_record=publisher.track,
        on_progress=publisher.write_tables,
        keeps_tasks=keeps_tasks,
    )
