"""Which of a class's training images are held out for validation."""

import numpy as np

from cil_bench.base.hashing import derive_seed


def validation_count(images: int, share: float) -> int:
    """Returns how many of a class's images a `share` holds out: at least one, but never the only one."""
    if not share:
        return 0
    wanted = max(round(images * share), 1)
    return min(wanted, images - 1)


def hold_out(images: int, share: float, seed: int, class_name: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows of a class's training images to train on, and those to validate on, each in rising order."""
    rows = np.random.RandomState(derive_seed(seed, "validation", class_name)).permutation(images)
    held = validation_count(images, share)
    return np.sort(rows[held:]), np.sort(rows[:held])
