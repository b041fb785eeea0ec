"""`cil-bench estimate`: the time, memory and disk that a study needs on this machine."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil
from rich.console import Console

from cil_bench.base.files import cache_folder, free_bytes
from cil_bench.plan.settings import Plan
from cil_bench.schedule.executors.inline import InlineExecutor
from cil_bench.schedule.executors.ray_environment import usable_cores
from cil_bench.schedule.method_trials import trials_by_method
from cil_bench.schedule.remaining_work import RemainingWork, remaining_work
from cil_bench.store.cache.preparation import PreparedPlan, with_downloads
from cil_bench.store.file_systems import is_uri
from cil_bench.store.folder import default_folder
from cil_bench.store.records import Manifest
from cil_bench.store.remote_folder import open_folder
from cil_bench.store.storage import stored_checkpoints
from cil_bench.worker.hardware import gpu_count


@dataclass(frozen=True)
class MethodEstimate:
    """What one method needs. The seconds are of all its trials, one after another, and the memory is of one trial."""

    setting: str
    method: str
    trials: int
    seconds: float
    memory_bytes: int
    gpu_memory_bytes: int
    disk_bytes: int
    may_stop_early: bool
    error: str | None


@dataclass(frozen=True)
class Estimate:
    """What a study needs, under the keys of `estimate --json`. Of its disk, `cache_bytes` go to the feature store."""

    seconds: float
    memory_bytes: int
    disk_bytes: int
    cache_bytes: int
    trials_at_once: int
    machine_memory_bytes: int
    free_disk_bytes: int | None
    methods: list[MethodEstimate]


def estimate_study(plan: Plan, out: str | None, is_inline: bool, keeps_tasks: bool, console: Console) -> Estimate:
    """Estimates what `out` lacks. It writes only the cache's decoded images and weights, which `run` needs too."""
    say = partial(console.print, soft_wrap=True)
    plan = with_downloads(plan, console)
    hardware = InlineExecutor(plan).hardware()
    prepared = PreparedPlan(plan, say)
    with tempfile.TemporaryDirectory() as empty:
        folder = open_folder(out or empty)
        manifest = folder.manifest() if folder.has_manifest else Manifest(id="")
        methods = trials_by_method(prepared, folder, manifest.precision or hardware.precision, manifest)
        work = remaining_work(methods, folder, stored_checkpoints(folder))
    workers = 1 if is_inline else _ray_workers(plan, hardware.use_gpu)
    estimate = estimate_work(plan, work, workers, hardware.use_gpu, keeps_tasks, say)
    place = plan.spec.checkpoints.storage or out or str(default_folder(plan.spec.name))
    return estimate if is_uri(place) else replace(estimate, free_disk_bytes=free_bytes(Path(place).expanduser()))


def estimate_work(
    plan: Plan, work: RemainingWork, workers: int, use_gpu: bool, keeps_tasks: bool, say: Callable[[str], None]
) -> Estimate:
    """Times each method, and adds up the costs of its trials, of which `workers` run at a time."""
    # This imports torch, which `run` must not do merely by importing this module.
    from cil_bench.commands.estimate.costs import Pricer

    trials = [entry.trial for expected in work.trials.values() for entry in expected]
    workers = max(1, min(workers, len(trials)))
    pricer = Pricer(plan, work.stored_first_tasks, use_gpu, keeps_tasks)
    methods = []
    all_costs = []
    for number, (method, expected) in enumerate(work.trials.items(), 1):
        if expected:
            name = f"{method.setting.name}, {method.label}" if len(plan.settings) > 1 else method.label
            say(f"[{number}/{len(work.trials)}] Timing {name}")
        costs, error = pricer.costs(method, expected)
        all_costs += costs
        methods.append(
            MethodEstimate(
                setting=method.setting.name,
                method=method.label,
                trials=len(expected),
                seconds=round(sum(cost.seconds for cost in costs), 1),
                memory_bytes=max((cost.memory_bytes for cost in costs), default=0),
                gpu_memory_bytes=max((cost.gpu_memory_bytes for cost in costs), default=0),
                disk_bytes=int(sum(cost.checkpoint_bytes + cost.feature_bytes for cost in costs)),
                may_stop_early=any(cost.may_stop_early for cost in costs),
                error=error,
            )
        )
    longest_trial = max((cost.seconds for cost in all_costs), default=0)
    passing_bytes = sum(sorted(cost.passing_bytes for cost in all_costs)[-workers:])
    weight_files = {cache_folder() / trial.weights for trial in trials if trial.weights}
    weight_bytes = sum(file.stat().st_size for file in weight_files)
    return Estimate(
        seconds=round(max(sum(cost.seconds for cost in all_costs) / workers, longest_trial), 1),
        memory_bytes=workers * max(method.memory_bytes for method in methods),
        disk_bytes=sum(method.disk_bytes for method in methods) + passing_bytes + weight_bytes,
        cache_bytes=sum(cost.feature_bytes for cost in all_costs),
        trials_at_once=workers,
        machine_memory_bytes=psutil.virtual_memory().total,
        free_disk_bytes=None,
        methods=methods,
    )


def _ray_workers(plan: Plan, use_gpu: bool) -> int:
    """Returns how many trials Ray runs at once on this machine."""
    resources = plan.spec.resources
    workers = (usable_cores() or os.cpu_count() or 1) // resources.cpus
    if use_gpu:
        gpus_per_trial = 1 if isinstance(resources.gpus, str) else resources.gpus
        workers = min(workers, int(gpu_count() / gpus_per_trial))
    return workers
