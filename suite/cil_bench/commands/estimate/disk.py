"""Refuses a study that cannot fit on the disk. Only one that may come near the limit is measured."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

from rich.filesize import decimal

from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder, existing_part, free_bytes
from cil_bench.commands.estimate.study import estimate_work
from cil_bench.plan.settings import Plan
from cil_bench.schedule.remaining_work import RemainingWork
from cil_bench.store.cache.backbones import footprint
from cil_bench.store.file_systems import is_uri
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import gpu_count

# The rough sizes know nothing of what parts store, so they are multiplied by this, and some bytes are added.
_MARGIN = 2
_SPARE_BYTES = 2**29


def refuse_if_too_large(
    plan: Plan, work: RemainingWork, storage: Storage, keeps_tasks: bool, say: Callable[[str], None]
) -> None:
    """Raises `InputError` if the checkpoints or the features that the work would store do not fit."""
    if not any(work.trials.values()):
        return
    checkpoints = None if is_uri(storage.location) else Path(storage.location)
    rough_checkpoints, rough_features = _rough_bytes(work)
    if not _shortage(checkpoints, _MARGIN * rough_checkpoints + _SPARE_BYTES, _MARGIN * rough_features + _SPARE_BYTES):
        return
    say("The disk may be too small for this study. Measuring what each method stores.")
    use_gpu = bool(plan.spec.resources.gpus and gpu_count())
    found = estimate_work(plan, work, 1, use_gpu, keeps_tasks, say)
    if shortage := _shortage(checkpoints, found.disk_bytes - found.cache_bytes, found.cache_bytes):
        place, needed = shortage
        largest = max(found.methods, key=lambda method: method.disk_bytes)
        problem = f"this study needs about {decimal(needed)} in {place}, where {decimal(free_bytes(place))} are free."
        share = f"{largest.method} needs the most, {decimal(largest.disk_bytes)}."
        advice = "choose another --out" if place == checkpoints else "move the cache with CIL_BENCH_CACHE"
        if keeps_tasks:
            advice += ", or pass --keep last"
        raise InputError(f"{problem} {share} Make room, {advice}.")


def _shortage(checkpoints: Path | None, checkpoint_bytes: int, cache_bytes: int) -> tuple[Path, int] | None:
    """Returns a place that lacks room, with all the bytes that its disk must take. `None` means that all fits."""
    cache = cache_folder()
    if checkpoints:
        if existing_part(checkpoints).stat().st_dev == existing_part(cache).stat().st_dev:
            checkpoint_bytes += cache_bytes
        if checkpoint_bytes > free_bytes(checkpoints):
            return checkpoints, checkpoint_bytes
    return (cache, cache_bytes) if cache_bytes > free_bytes(cache) else None


def _rough_bytes(work: RemainingWork) -> tuple[int, int]:
    """Returns the bytes of a whole backbone in every checkpoint, and those of all features of frozen backbones."""
    checkpoint_bytes = 0.0
    feature_bytes: dict[object, int] = {}
    for method, expected in work.trials.items():
        for entry in expected:
            trial = entry.trial
            sizes = footprint(trial.backbone, trial.image_size)
            files = 1 + sum(entry.chances) if trial.scored_on == "test" else 1
            checkpoint_bytes += files * sizes.weight_bytes
            if not method.trains or trial.backbone.frozen == "all":
                per_image = sizes.embedding_bytes if method.method.head.averages_map else sizes.map_bytes
                for of_class in chain(*trial.tasks):
                    feature_bytes[trial.backbone.name, per_image, of_class.train] = per_image * of_class.train_images
    return int(checkpoint_bytes), sum(feature_bytes.values())
