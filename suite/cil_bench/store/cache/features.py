"""Caches the features that frozen backbones made of images, in shards that all studies on a machine share."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, Timeout

from cil_bench.base.files import cache_folder, replacing, write_text
from cil_bench.base.hashing import digest
from cil_bench.base.locks import cache_lock
from cil_bench.base.zips import read_member

FEATURES = "features"
ABOUT = "about.json"
_DO_NOT_WAIT = 0
_WAIT_FOR_EVER = -1

Shard = tuple[str, Callable[[], np.ndarray]]
"""A shard is given by a name that derives from its images, and a function that computes their features."""


class FeatureStore:
    """Holds the shards of one extractor, which is a frozen backbone together with the way it is fed.

    A shard is whole or absent, and is computed under a lock that the system frees if its process is killed.
    """

    def __init__(self, extractor: Mapping[str, object]) -> None:
        """`extractor` holds all that the features depend on, apart from the images."""
        self._extractor = extractor
        self.folder = cache_folder() / FEATURES / digest(extractor)

    def has(self, name: str) -> bool:
        """Tells whether there is a shard of this name, without checking it."""
        return self._file(name).exists()

    def get(self, shard: Shard) -> np.ndarray:
        """Returns a shard's features, which are computed and stored if they are missing or damaged."""
        name, _ = shard
        features = self.read(name)
        if features is not None:
            return features
        with self._lock(name):
            return self._read_or_compute(shard)

    def fill(self, shards: Sequence[Shard]) -> Iterator[None]:
        """Makes the missing shards, and yields after each one that it had to make or wait for.

        Workers that ask at once share the work: the first round skips the shards that another worker is making, and
        the second round waits for them.
        """
        for timeout in (_DO_NOT_WAIT, _WAIT_FOR_EVER):
            for shard in shards:
                name, _ = shard
                if self.has(name):
                    continue
                try:
                    with self._lock(name).acquire(timeout=timeout):
                        self._read_or_compute(shard)
                except Timeout:
                    continue
                yield

    def _read_or_compute(self, shard: Shard) -> np.ndarray:
        """Computes a shard under its lock, unless another worker has stored it while this one waited."""
        name, compute = shard
        features = self.read(name)
        if features is None:
            features = compute()
            with replacing(self._file(name)) as scratch, scratch.open("wb") as file:
                np.savez(file, features=features)
        return features

    def read(self, name: str) -> np.ndarray | None:
        """Returns a shard's features, or `None` if it is missing or fails its checksum."""
        try:
            content = self._file(name).read_bytes()
        except FileNotFoundError:
            return None
        # NumPy would trust the array's header, and stop before the checksum if that gave too small a shape.
        array = read_member(content, "features.npy")
        return None if array is None else np.load(io.BytesIO(array))

    def _lock(self, name: str) -> BaseFileLock:
        """Returns the lock for writing a shard. The first writer also describes the extractor, for `cache`."""
        if not (self.folder / ABOUT).exists():
            write_text(self.folder / ABOUT, json.dumps(self._extractor))
        return cache_lock(self.folder / f"{name}.lock")

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}.npz"
