"""Lists what the cache folder holds, and empties it, for the command `cache`."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cil_bench.base.errors import InputError, suggestion
from cil_bench.base.files import cache_folder
from cil_bench.store.cache.features import ABOUT, FEATURES

# Each kind has a description and its folders.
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
    """Names some folders of the cache that are shown and cleared together."""

    name: str
    description: str
    folders: list[Path]

    @property
    def bytes(self) -> int:
        """Returns the size of all the files in its folders."""
        files = []
        for folder in self.folders:
            for root, _, names in os.walk(folder):
                files += [Path(root, name) for name in names]
        return sum(file.stat().st_size for file in files if file.is_file())


def cache_sections() -> Iterator[CacheSection]:
    """Yields a section for each of `KINDS`. That of the features is followed by one for each backbone within it."""
    for kind, (description, folders) in KINDS.items():
        yield CacheSection(kind, description, [cache_folder() / folder for folder in folders])
        if kind == FEATURES:
            for about in sorted(cache_folder().glob(f"{FEATURES}/*/{ABOUT}")):
                name = f"{FEATURES}/{about.parent.name[:8]}"
                yield CacheSection(name, _describe_features(about), [about.parent])


def clear(names: list[str]) -> int:
    """Deletes the sections of these names, or every one for `all`, and returns the bytes freed."""
    sections = {section.name: section for section in cache_sections()}
    wanted = [name.strip().lower() for name in names]
    known = [*sections, "all"]
    for name in wanted:
        if name not in known:
            raise InputError(f"--clear {name}: the cache holds no such thing. {suggestion(name, known)}")
    if "all" in wanted:
        wanted = list(KINDS)
    freed = 0
    for name in wanted:
        freed += sections[name].bytes
        for folder in sections[name].folders:
            if folder.is_dir():
                shutil.rmtree(folder)
    return freed


def _describe_features(about: Path) -> str:
    """Says which backbone made the features beside the file `about`, and how many shards there are."""
    try:
        extractor = json.loads(about.read_bytes())
        text = "{backbone} (weights {weights:.8}), pool {pool}, {size} px, {precision}".format(**extractor)
        if extractor["flipped"]:
            text += ", mirrored"
    except (ValueError, KeyError):
        return "damaged"
    shards = list(about.parent.glob("*.npz"))
    return f"{text}: {len(shards):,} shards"
