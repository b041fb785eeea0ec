"""Refuses a study that cannot fit on the disk. Only one that may come near the limit is measured."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from rich.filesize import decimal

from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder, existing_part, free_bytes
from cil_bench.commands.estimate.study import Outlook, estimate_of
from cil_bench.plan.settings import Plan
from cil_bench.store.cache.backbones import footprint
from cil_bench.store.file_systems import is_uri
from cil_bench.store.storage import Storage
from cil_bench.worker.hardware import gpu_count

# The rough sizes know nothing of what parts store.
_DOUBT = 2
_SPARE_BYTES = 2**30


def refuse_if_too_large(
    plan: Plan, outlook: Outlook, storage: Storage, keeps_tasks: bool, say: Callable[[str], None]
) -> None:
    if not any(outlook.values()):
        return
    checkpoints = None if is_uri(storage.location) else Path(storage.location)
    rough = (_DOUBT * size + _SPARE_BYTES // 2 for size in _rough_bytes(outlook))
    if not _shortage(checkpoints, *rough):
        return
    say("The disk may be too small for this study. Measuring what each method stores.")
    use_gpu = bool(plan.spec.resources.gpus and gpu_count())
    found = estimate_of(plan, outlook, storage, 1, use_gpu, keeps_tasks, None, say)
    if shortage := _shortage(checkpoints, found.disk_bytes - found.cache_bytes, found.cache_bytes):
        place, needed = shortage
        largest = max(found.methods, key=lambda method: method.disk_bytes)
        problem = f"this study needs about {decimal(needed)} in {place}, where {decimal(free_bytes(place))} are free."
        share = f"{largest.method} needs the most, {decimal(largest.disk_bytes)}."
        elsewhere = "choose another --out" if place == checkpoints else "move the cache with CIL_BENCH_CACHE"
        raise InputError(f"{problem} {share} Make room, {elsewhere}{', or pass --keep last' * keeps_tasks}.")


def _shortage(checkpoints: Path | None, checkpoint_bytes: int, cache_bytes: int) -> tuple[Path, int] | None:
    """A place that lacks room, and all that its disk must take."""
    wanted = ({checkpoints: checkpoint_bytes} if checkpoints else {}) | {cache_folder(): cache_bytes}
    disks = {place: existing_part(place).stat().st_dev for place in wanted}
    needed: Counter[int] = Counter()
    for place, size in wanted.items():
        needed[disks[place]] += size
    return next(((place, needed[disk]) for place, disk in disks.items() if needed[disk] > free_bytes(place)), None)


def _rough_bytes(outlook: Outlook) -> tuple[int, int]:
    """A whole network and memory in every checkpoint; and all features of the backbones that do not train."""
    checkpoints = 0.0
    features: dict[object, int] = {}
    for method, expected in outlook.items():
        for entry in expected:
            trial = entry.trial
            sizes = footprint(trial.backbone, trial.image_size)
            classes = [c for task in trial.tasks for c in task]
            stored = trial.memory.capacity(len(classes)) if trial.memory else 0
            files = sum(entry.chances) if trial.scored_on == "test" else 0
            checkpoints += (files + 1) * (sizes.weight_bytes + stored * 3 * trial.framing.resize**2)
            if not method.trains or trial.backbone.frozen == "all":
                each = sizes.embedding_bytes if method.method.head.averages_map else sizes.map_bytes
                features |= {(trial.backbone.name, each, c.train): each * c.train_images for c in classes}
    return int(checkpoints), sum(features.values())
