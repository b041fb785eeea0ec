"""Finds test images that are also training images, by their decoded pixels."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cil_bench.files import write_bytes

Place = tuple[str, int]
"""A class, and a row among its images."""


def shared_images(train: Mapping[str, Path], test: Mapping[str, Path]) -> list[tuple[Place, Place]]:
    """From each class's decoded array: every such test image, with one of its training copies."""
    train_hashes, test_hashes = ([_hashes(file) for file in split.values()] for split in (train, test))
    shared = np.intersect1d(np.concatenate(train_hashes), np.concatenate(test_hashes))

    def places(names: Mapping[str, Path], hashes: list[np.ndarray]) -> list[tuple[int, Place]]:
        return [
            (int(of_class[row]), (name, int(row)))
            for name, of_class in zip(names, hashes, strict=True)
            for row in np.flatnonzero(np.isin(of_class, shared))
        ]

    copies = dict(places(train, train_hashes))
    return [(place, copies[value]) for value, place in places(test, test_hashes)]


def _hashes(decoded: Path) -> np.ndarray:
    """64 bits for each image. They are kept, so that a later run need not read the images."""
    kept = decoded.with_suffix(".hashes")
    if not kept.exists():
        write_bytes(kept, b"".join(hashlib.sha256(image).digest()[:8] for image in np.load(decoded, "r")))
    return np.fromfile(kept, np.uint64)
