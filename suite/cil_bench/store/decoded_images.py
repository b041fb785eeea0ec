"""Decodes a study's images into the cache before any training, and names all that is wrong with them at once."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cil_bench.data.leakage import shared_images
from cil_bench.data.sources.base import Source, Split
from cil_bench.errors import InputError, listed
from cil_bench.files import cache_folder
from cil_bench.identity import digest
from cil_bench.plan.settings import Stream
from cil_bench.spec.trial import ClassData, Framing

# Raise this when the same files decode to other pixels. It is part of the data's id, by which folders are merged.
DECODING_VERSION = 1
# Each holds one image at its full size.
_MAX_THREADS = 8

_Set = tuple[Source, str, Split, Framing, bool]
"""A class's images in one split and framing, and whether they are uncropped."""


class DecodedImages:
    def __init__(self, announce: Callable[[str], None], entries: set[str]) -> None:
        """The cache entries are added to `entries`."""
        self._announce, self._entries = announce, entries
        self._announcing = threading.Lock()
        self._decoded: dict[_Set, str] = {}
        self._leaks: dict[tuple[Source, frozenset[str], Framing], int] = {}

    def prepare(self, streams: Sequence[tuple[Stream, bool]], uncropped_too: bool) -> None:
        """Each stream comes with whether it is a search's, which never reads test images."""
        splits: tuple[Split, Split] = "train", "test"
        wanted = dict.fromkeys(
            (stream.source, name, split, stream.framing, uncropped)
            for stream, is_search in streams
            for name in stream.classes
            for split in splits[: 1 if is_search else 2]
            for uncropped in {False, uncropped_too and split == "train"}
        )
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
        try:
            problems = list(filter(None, pool.map(self._decode, [key for key in wanted if key not in self._decoded])))
        finally:
            pool.shutdown(cancel_futures=True)
        if problems:
            raise InputError(listed(dict.fromkeys(problems)))
        for stream, is_search in streams:
            for warning in stream.source.warnings:
                self._announce(f"Warning: {warning}")
            if not is_search:
                self.leaked_images(stream)

    def class_data(self, stream: Stream, name: str, is_search: bool, uncropped: bool) -> ClassData:
        return ClassData(
            name=name,
            train=self._decoded[stream.source, name, "train", stream.framing, False],
            train_images=stream.source.count(name, "train"),
            test=None if is_search else self._decoded[stream.source, name, "test", stream.framing, False],
            uncropped=self._decoded[stream.source, name, "train", stream.framing, True] if uncropped else None,
        )

    def leaked_images(self, stream: Stream) -> int:
        """This only warns, because official data sets have such images too."""
        source, framing = stream.source, stream.framing
        if (key := (source, frozenset(stream.classes), framing)) not in self._leaks:
            splits: tuple[Split, Split] = "train", "test"
            train, test = (
                {n: cache_folder() / self._decoded[source, n, s, framing, False] for n in stream.classes}
                for s in splits
            )
            pairs = shared_images(train, test, framing)
            self._leaks[key] = len(pairs)
            lines = (
                f"  {source.describe(name, 'test', row)} = {source.describe(other, 'train', other_row)}"
                for (name, row), (other, other_row) in pairs
            )
            if pairs:
                self._announce(f"Warning: {len(pairs):,} of the test images are also training images:\n{listed(lines)}")
        return self._leaks[key]

    def _decode(self, key: _Set) -> str | None:
        """Returns what is wrong, if anything."""
        source, name, split, framing, uncropped = key
        how = [framing.size] if framing.is_plain and not uncropped else [*framing, uncropped]
        try:
            entry = f"images/{digest(DECODING_VERSION, source.fingerprint(name, split), *how)}.npy"
            if not (cache_folder() / entry).exists():
                from cil_bench.data.decoding import decode

                with self._announcing:
                    self._announce(f"Decoding images into {cache_folder()}")
                load = partial(source.load, name, split)
                decode(load, source.count(name, split), framing, uncropped, cache_folder() / entry)
        except InputError as error:
            return str(error)
        self._decoded[key] = entry
        self._entries.add(entry)
        return None
