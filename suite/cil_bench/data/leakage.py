"""Finds test images that are also training images, by their decoded pixels."""

import hashlib
from collections.abc import Mapping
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
    """From each class's decoded array: every such test image, with one of its training copies."""
    # Copies can be told at their own size, unless some of the arrays are stored at another.
    sides = {np.load(file, "r").shape[1] for file in [*train.values(), *test.values()]}
    common = framing if len(sides) > 1 else None
    train_hashes, test_hashes = ([_hashes(file, common) for file in split.values()] for split in (train, test))
    shared = np.intersect1d(np.concatenate(train_hashes), np.concatenate(test_hashes))

    def places(names: Mapping[str, Path], hashes: list[np.ndarray]) -> list[tuple[int, Place]]:
        return [
            (int(of_class[row]), (name, int(row)))
            for name, of_class in zip(names, hashes, strict=True)
            for row in np.flatnonzero(np.isin(of_class, shared))
        ]

    copies = dict(places(train, train_hashes))
    return [(place, copies[value]) for value, place in places(test, test_hashes)]


def _hashes(decoded: Path, framing: Framing | None) -> np.ndarray:
    """64 bits for each image. They are kept, so that a later run need not read the images."""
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
