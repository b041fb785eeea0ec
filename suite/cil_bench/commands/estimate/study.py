"""`cil-bench estimate`: the time, memory and disk that a study needs on this machine."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil
from rich.console import Console

from cil_bench.base.files import cache_folder, free_bytes
from cil_bench.commands.estimate.costs import REMEMBERED_TRUNK_BYTES, Cost, Ledger, Timed
from cil_bench.commands.estimate.timer import Timer
from cil_bench.commands.estimate.timings import Request
from cil_bench.plan.settings import Plan
from cil_bench.plugin import PROTOTYPES
from cil_bench.schedule.executors.inline import InlineExecutor
from cil_bench.schedule.method_trials import MethodTrials, trials_by_method
from cil_bench.schedule.prefix_cache import PrefixCache
from cil_bench.schedule.remaining_work import Expected, expected_trials
from cil_bench.spec.trial import Trial
from cil_bench.store.cache.preparation import PreparedPlan, with_downloads
from cil_bench.store.checkpoint_names import FIRST_TASKS
from cil_bench.store.file_systems import is_uri
from cil_bench.store.folder import OutputFolder, default_folder
from cil_bench.store.records import Manifest
from cil_bench.store.remote_folder import open_folder
from cil_bench.store.storage import Storage, stored_checkpoints
from cil_bench.store.stored_trials import StoredTrials
from cil_bench.worker.hardware import gpu_count

Outlook = dict[MethodTrials, list[Expected]]


@dataclass(frozen=True)
class MethodEstimate:
    setting: str
    method: str
    trials: int
    seconds: float
    """Of all its trials, one after another."""
    memory_bytes: int
    """Of one trial."""
    gpu_memory_bytes: int
    disk_bytes: int
    may_stop_early: bool
    error: str | None


@dataclass(frozen=True)
class Estimate:
    """Its fields are the keys of `estimate --json`."""

    seconds: float
    memory_bytes: int
    disk_bytes: int
    cache_bytes: int
    """The part of `disk_bytes` that goes to the feature store."""
    trials_at_once: int
    machine_memory_bytes: int
    free_disk_bytes: int | None
    methods: list[MethodEstimate]


def estimate_study(plan: Plan, out: str | None, is_inline: bool, keeps_tasks: bool, console: Console) -> Estimate:
    """Writes nothing but the cache's decoded images and weights, which `run` needs too."""

    def say(message: str) -> None:
        console.print(message, soft_wrap=True)

    plan = with_downloads(plan, console)
    hardware = InlineExecutor(plan).hardware()
    prepared = PreparedPlan(plan, say)
    with tempfile.TemporaryDirectory() as empty:
        folder = open_folder(out or empty)
        manifest = folder.manifest() if folder.has_manifest else Manifest(id="")
        methods = trials_by_method(prepared, folder, manifest.precision or hardware.precision, manifest)
        storage = stored_checkpoints(folder)
        outlook = outlook_of(methods, folder, storage)
        slots = 1 if is_inline else _slots(plan, hardware.use_gpu)
        place = plan.spec.checkpoints.storage or out or str(default_folder(plan.spec.name))
        free = None if is_uri(place) else free_bytes(Path(place).expanduser())
        return estimate_of(plan, outlook, storage, slots, hardware.use_gpu, keeps_tasks, free, say)


def outlook_of(methods: list[MethodTrials], folder: OutputFolder, storage: Storage) -> Outlook:
    prefixes = PrefixCache(StoredTrials(folder, methods[0].setting.resolver.catalogue), storage)
    return {method: expected_trials(method, folder, prefixes) for method in methods}


def estimate_of(
    plan: Plan,
    outlook: Outlook,
    storage: Storage,
    slots: int,
    use_gpu: bool,
    keeps_tasks: bool,
    free: int | None,
    say: Callable[[str], None],
) -> Estimate:
    slots = max(1, min(slots, sum(map(len, outlook.values()))))
    stored = {name.removesuffix(".pt") for name in storage.names(FIRST_TASKS)}
    ledger = Ledger(slots, plan.spec.checkpoints.share_first_task, keeps_tasks, stored)
    methods = []
    costs = []
    longest = 0.0
    with Timer() as timer:
        for number, (method, expected) in enumerate(outlook.items(), 1):
            if expected:
                name = f"{method.setting.name}, " * (len(plan.settings) > 1) + method.label
                say(f"[{number}/{len(outlook)}] Timing {name}")
            estimate, features, trials = _of_method(plan, method, expected, timer, ledger, use_gpu)
            methods.append(estimate)
            costs += [*features, *(cost for _, cost in trials)]
            # The seeds wait for the search.
            stages = (
                [cost.seconds for trial, cost in trials if trial.scored_on == on] for on in ("validation", "test")
            )
            longest = max(longest, sum(max(stage, default=0) for stage in stages))
    weights = {entry.trial.weights for expected in outlook.values() for entry in expected if entry.trial.weights}
    passing = sum(sorted(cost.passing_bytes for cost in costs)[-slots:])
    once = passing + sum((cache_folder() / entry).stat().st_size for entry in weights)
    worker = max(method.memory_bytes for method in methods) + min(ledger.trunk_bytes, REMEMBERED_TRUNK_BYTES)
    return Estimate(
        seconds=round(max(sum(cost.seconds for cost in costs) / slots, longest), 1),
        memory_bytes=int(slots * worker),
        disk_bytes=int(sum(method.disk_bytes for method in methods) + once),
        cache_bytes=int(sum(cost.feature_bytes for cost in costs)),
        trials_at_once=slots,
        machine_memory_bytes=psutil.virtual_memory().total,
        free_disk_bytes=free,
        methods=methods,
    )


def _of_method(
    plan: Plan, method: MethodTrials, expected: list[Expected], timer: Timer, ledger: Ledger, use_gpu: bool
) -> tuple[MethodEstimate, list[Cost], list[tuple[Trial, Cost]]]:
    """Also returns the costs of its passes into the feature store, and of its trials."""
    timings = []
    features = []
    trials = []
    error = None
    for group in _alike(expected):
        reference = group[0].trial
        plugins = [str(plugin) for plugin in plan.plugins]
        classes = [entry for member in group for task in member.trial.tasks for entry in task]
        entries = {entry.test: False for entry in classes if entry.test} | {entry.train: True for entry in classes}
        answer = timer(Request(trial=reference, entries=entries, plugins=plugins, use_gpu=use_gpu))
        if not answer.timing:
            error = answer.error
            continue
        timings.append(answer.timing)
        features.append(ledger.features(answer.timing))
        for member in sorted(group, key=lambda member: member.trial.scored_on == "test"):
            explains = PROTOTYPES in method.method.head.provides
            keeps_all = explains if member.trial.scored_on == "test" else method.searches_a_ranked_stream
            keeps_last = ledger.keeps_tasks and method.search_may_continue
            trials.append((member.trial, ledger.trial(member, Timed(reference, answer.timing), keeps_all, keeps_last)))
    costs = [*features, *(cost for _, cost in trials)]
    estimate = MethodEstimate(
        setting=method.setting.name,
        method=method.label,
        trials=len(expected),
        seconds=round(sum(cost.seconds for cost in costs), 1),
        memory_bytes=max((timing.memory_bytes for timing in timings), default=0),
        gpu_memory_bytes=max((timing.gpu_memory_bytes for timing in timings), default=0),
        disk_bytes=int(sum(cost.checkpoint_bytes + cost.feature_bytes for cost in costs)),
        may_stop_early=any(timing.may_stop_early for timing in timings),
        error=error,
    )
    return estimate, features, trials


def _alike(expected: list[Expected]) -> list[list[Expected]]:
    """Groups for which one dry run, of the first, will do. They may differ in epochs, images and fewer tasks."""
    groups: list[list[Expected]] = []
    for entry in sorted(expected, key=lambda entry: (entry.trial.scored_on != "test", -len(entry.trial.tasks))):
        tasks = len(entry.trial.tasks)
        if group := next((g for g in groups if _outline(g[0].trial, tasks) == _outline(entry.trial, tasks)), None):
            group.append(entry)
        else:
            groups.append([entry])
    return groups


def _outline(trial: Trial, tasks: int) -> object:
    trains_first = [part.name for part in trial.first_task_parts]
    return trial.backbone, trial.framing, trial.head.name, trains_first, [len(task) for task in trial.tasks[:tasks]]


def _slots(plan: Plan, use_gpu: bool) -> int:
    """How many trials Ray runs at once on this machine."""
    resources = plan.spec.resources
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    gpus = int(gpu_count() / (1 if isinstance(resources.gpus, str) else resources.gpus)) if use_gpu else cores
    return max(1, min(cores // resources.cpus, gpus))
