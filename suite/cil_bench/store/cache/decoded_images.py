"""Decodes a study's images into the cache before any training, and names all that is wrong with them at once."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from rich.filesize import decimal

from cil_bench.base.checksums import checksum_notes, write_checksum
from cil_bench.base.errors import InputError, listed
from cil_bench.base.files import cache_folder, free_bytes
from cil_bench.base.hashing import digest
from cil_bench.base.warnings import DataWarning
from cil_bench.data.decoding.findings import Findings
from cil_bench.data.leakage import shared_images
from cil_bench.data.sources.base import Source, Split
from cil_bench.plan.settings import PlannedStream
from cil_bench.spec.trial import ClassData, Framing
from cil_bench.store.cache.image_faults import Found, check_scale, check_visible, image_warnings

# Raise this when the same files decode to other pixels. It is part of the data's id, by which folders are merged.
DECODING_VERSION = 1
# Each holds one image at its full size.
_MAX_THREADS = 8
_SPLITS: tuple[Split, Split] = "train", "test"


class _Set(NamedTuple):
    """A class's images in one split, as they are decoded."""

    source: Source
    name: str
    split: Split
    framing: Framing
    value_range: tuple[float, ...]
    uncropped: bool

    @classmethod
    def of(cls, stream: PlannedStream, name: str, split: Split, uncropped: bool = False) -> "_Set":
        return cls(stream.source, name, split, stream.framing, tuple(stream.dataset.value_range or ()), uncropped)


def image_entry(fingerprint: str, framing: Framing, value_range: Sequence[float] = (), uncropped: bool = False) -> str:
    how = [framing.size] if framing.is_plain and not uncropped else [*framing, uncropped]
    return f"images/{digest(DECODING_VERSION, fingerprint, *how, *value_range)}.npy"


class DecodedImages:
    def __init__(self, announce: Callable[[str], None], entries: set[str]) -> None:
        """The cache entries are added to `entries`."""
        self._announce = announce
        self._entries = entries
        self._announcing = threading.Lock()
        self._decoded: dict[_Set, str] = {}
        self._findings: dict[_Set, Findings] = {}
        self._leaks: dict[frozenset[_Set], int] = {}

    def prepare(self, streams: Sequence[tuple[PlannedStream, bool]], uncropped_too: bool) -> None:
        """Each stream comes with whether it is a search's, which never reads test images."""
        wanted = dict.fromkeys(
            _Set.of(stream, name, split, uncropped)
            for stream, is_search in streams
            for name, split in _places(stream, is_search)
            for uncropped in {False, uncropped_too and split == "train"}
        )
        _refuse_if_too_large([key for key in wanted if key not in self._decoded])
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
        try:
            problems = list(filter(None, pool.map(self._decode, [key for key in wanted if key not in self._decoded])))
        finally:
            pool.shutdown(cancel_futures=True)
        if problems:
            is_cached = any(str(cache_folder() / "datasets") in problem for problem in problems)
            fix = "\nThe cache's download is damaged. Run `cil-bench cache --clear datasets`, and then this again."
            raise InputError(listed(dict.fromkeys(problems)) + fix * is_cached)
        for stream, is_search in streams:
            check_scale(stream, self._found(stream, is_search))
            check_visible(stream, self._found(stream, is_search))
            for caution in self.warnings(stream, is_search):
                self._announce(f"Warning: {caution}")
            if not is_search:
                self.leaked_images(stream)

    def warnings(self, stream: PlannedStream, is_search: bool = False) -> list[DataWarning]:
        return list(image_warnings(stream, self._found(stream, is_search)))

    def class_data(self, stream: PlannedStream, name: str, is_search: bool, uncropped: bool) -> ClassData:
        return ClassData(
            name=name,
            train=self._decoded[_Set.of(stream, name, "train")],
            train_images=stream.source.count(name, "train"),
            test=None if is_search else self._decoded[_Set.of(stream, name, "test")],
            uncropped=self._decoded[_Set.of(stream, name, "train", uncropped=True)] if uncropped else None,
        )

    def leaked_images(self, stream: PlannedStream) -> int:
        """This only warns, because official data sets have such images too."""
        if (key := frozenset(_Set.of(stream, name, "train") for name in stream.classes)) not in self._leaks:
            train, test = (
                {name: cache_folder() / self._decoded[_Set.of(stream, name, split)] for name in stream.classes}
                for split in _SPLITS
            )
            pairs = shared_images(train, test, stream.framing)
            source = stream.source
            self._leaks[key] = len(pairs)
            lines = (
                f"  {source.describe(name, 'test', row)} = {source.describe(other, 'train', other_row)}"
                for (name, row), (other, other_row) in pairs
            )
            if pairs:
                self._announce(f"Warning: {len(pairs):,} of the test images are also training images:\n{listed(lines)}")
        return self._leaks[key]

    def _found(self, stream: PlannedStream, is_search: bool) -> Found:
        return {place: self._findings[_Set.of(stream, *place)] for place in _places(stream, is_search)}

    def _decode(self, key: _Set) -> str | None:
        """Returns what is wrong, if anything."""
        source, name, split, framing, value_range, uncropped = key
        try:
            entry = image_entry(source.fingerprint(name, split), framing, value_range, uncropped)
            file = cache_folder() / entry
            count = source.count(name, split)
            # One that another driver sent here has no findings.
            if not (findings := Findings.from_notes(checksum_notes(file), count)):
                from cil_bench.data.decoding.class_arrays import decode

                with self._announcing:
                    self._announce(f"Decoding images into {cache_folder()}")
                load = partial(source.load, name, split, value_range)
                findings = decode(load, count, framing, uncropped, file)
                write_checksum(file, vars(findings))
        except InputError as error:
            return str(error)
        self._decoded[key] = entry
        self._findings[key] = findings
        self._entries.add(entry)
        return None


def _refuse_if_too_large(sets: Sequence[_Set]) -> None:
    def size(key: _Set, side: int) -> int:
        return key.source.count(key.name, key.split) * 3 * side**2

    free = free_bytes(cache_folder())
    needed = 0
    for key in sets if sum(size(key, key.framing.resize) for key in sets) > free else ():
        # Decoding names what cannot be read.
        with suppress(InputError):
            entry = image_entry(key.source.fingerprint(key.name, key.split), *key[3:])
            if not (cache_folder() / entry).exists():
                width, height = next(key.source.load(key.name, key.split, key.value_range)).size
                side = key.framing.resize if key.uncropped else key.framing.size
                needed += size(key, width if width == height < key.framing.size else side)
    if needed > free:
        problem = f"decoded, these images need {decimal(needed)} in {cache_folder()}, where {decimal(free)} are free."
        raise InputError(f"{problem} Make room, lower dataset.image_size, or move the cache with CIL_BENCH_CACHE.")


def _places(stream: PlannedStream, is_search: bool) -> list[tuple[str, Split]]:
    return [(name, split) for name in stream.classes for split in _SPLITS[: 1 if is_search else 2]]
