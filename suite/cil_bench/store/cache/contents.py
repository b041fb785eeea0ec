"""What the cache folder holds, and how to empty it."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cil_bench.base.errors import InputError, suggestion
from cil_bench.base.files import cache_folder
from cil_bench.store.cache.features import ABOUT, FEATURES

# Nothing else is ever deleted: $CIL_BENCH_CACHE may name a folder that holds other things too.
KINDS = {
    FEATURES: ("frozen backbones' features", [FEATURES]),
    "images": ("decoded images", ["images", "fingerprints"]),
    "weights": ("pretrained weights", ["weights", "backbones"]),
    "datasets": ("downloaded data sets", ["datasets"]),
    "plugins": ("copies of plug-ins for workers", ["plugins"]),
}


@dataclass(frozen=True)
class CacheSection:
    name: str
    description: str
    folders: list[Path]

    @property
    def bytes(self) -> int:
        files = (Path(root, name) for folder in self.folders for root, _, names in os.walk(folder) for name in names)
        return sum(file.stat().st_size for file in files if file.is_file())


def cache_sections() -> Iterator[CacheSection]:
    for kind, (description, folders) in KINDS.items():
        yield CacheSection(kind, description, [cache_folder() / folder for folder in folders])
        for about in sorted(cache_folder().glob(f"{FEATURES}/*/{ABOUT}")) if kind == FEATURES else ():
            yield CacheSection(f"{FEATURES}/{about.parent.name[:8]}", _extractor(about), [about.parent])


def clear(names: list[str]) -> int:
    """Returns the bytes freed."""
    held = {holding.name: holding for holding in cache_sections()}
    wanted = [name.strip().lower() for name in names]
    if unknown := [name for name in wanted if name != "all" and name not in held]:
        raise InputError(
            f"--clear {unknown[0]}: the cache holds no such thing. {suggestion(unknown[0], [*held, 'all'])}"
        )
    freed = 0
    for holding in (held[name] for name in (KINDS if "all" in wanted else wanted)):
        freed += holding.bytes
        for folder in filter(Path.is_dir, holding.folders):
            shutil.rmtree(folder)
    return freed


def _extractor(about: Path) -> str:
    with suppress(ValueError, KeyError):
        known = json.loads(about.read_bytes())
        described = "{backbone} (weights {weights:.8}), pool {pool}, {size} px, {precision}".format(**known)
        return f"{described}{', mirrored' * known['flipped']}: {len(list(about.parent.glob('*.npz'))):,} shards"
    return "damaged"
