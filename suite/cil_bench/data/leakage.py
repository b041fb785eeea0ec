"""Finds test images that are also training images, by their decoded pixels."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from cil_bench.base.checksums import matches_checksum, write_checksum
from cil_bench.base.files import UnwritableCacheError, write_bytes
from cil_bench.data.decoding.enlarging import as_seen
from cil_bench.spec.trial import Framing

Place = tuple[str, int]
"""A class, and a row among its images."""


def shared_images(train: Mapping[str, Path], test: Mapping[str, Path], framing: Framing) -> list[tuple[Place, Place]]:
    """Returns each test image that is also a training image, paired with one of its training copies.

    `train` and `test` map each class to its decoded array.
    """
    # Images can be compared at their stored size, unless the arrays differ in that.
    sides = {np.load(file, "r").shape[1] for file in [*train.values(), *test.values()]}
    common = framing if len(sides) > 1 else None
    train_hashes = {name: _hashes(file, common) for name, file in train.items()}
    test_hashes = {name: _hashes(file, common) for name, file in test.items()}
    shared = np.intersect1d(np.concatenate(list(train_hashes.values())), np.concatenate(list(test_hashes.values())))
    training_copy = dict(_places_of(shared, train_hashes))
    return [(place, training_copy[value]) for value, place in _places_of(shared, test_hashes)]


def _places_of(wanted: np.ndarray, hashes_by_class: Mapping[str, np.ndarray]) -> Iterator[tuple[int, Place]]:
    """Yields the hash and the place of every image whose hash is among the `wanted` ones."""
    for name, hashes in hashes_by_class.items():
        for row in np.flatnonzero(np.isin(hashes, wanted)):
            yield int(hashes[row]), (name, int(row))


def _hashes(decoded: Path, framing: Framing | None) -> np.ndarray:
    """Returns a 64-bit hash of each image. They are kept in the cache, so a later run need not read the images."""
    images = np.load(decoded, "r")
    is_enlarged = framing and images.shape[1] != framing.size
    kept = decoded.with_suffix(".framed-hashes" if is_enlarged else ".hashes")
    if matches_checksum(kept):
        return np.fromfile(kept, np.uint64)
    seen = (as_seen(image, framing) for image in images) if framing else images
    hashes = b"".join(hashlib.sha256(image.data).digest()[:8] for image in seen)
    with suppress(UnwritableCacheError):
        write_bytes(kept, hashes)
        write_checksum(kept)
    return np.frombuffer(hashes, np.uint64)
