"""Finds the classes of ImageNet's validation images, which unpack into one folder."""

import csv
from pathlib import Path

from cil_bench.base.errors import InputError

_SOLUTION = "LOC_val_solution.csv"
_DEVKIT = "ILSVRC2012_devkit_t12"
# Kaggle's copy has the images in ILSVRC/Data/CLS-LOC, and the solution beside ILSVRC.
_LEVELS_UP = 3


def validation_classes(root: Path, images: list[str]) -> dict[str, str]:
    """Maps each image's path to its WordNet id, by Kaggle's solution file or else the official development kit."""
    known = _from_solution(root) or _from_devkit(root / _DEVKIT / "data")
    if not known:
        fix = f"Put {_SOLUTION} or the unpacked {_DEVKIT} into {root}, or move each image into val/<WordNet id>/."
        raise InputError(f"{root / 'val'} holds images but no class folders, so their classes are unknown. {fix}")
    for path in images:
        if Path(path).stem not in known:
            raise InputError(f"the official labels do not list {path}. Remove it, or give it its original name.")
    return {path: known[Path(path).stem] for path in images}


def _from_solution(root: Path) -> dict[str, str]:
    """Reads each image's WordNet id from Kaggle's solution file, if that is in the root or a little above it."""
    for folder in [root, *root.parents[:_LEVELS_UP]]:
        if (folder / _SOLUTION).is_file():
            with (folder / _SOLUTION).open(encoding="utf-8-sig", newline="") as file:
                return {row["ImageId"]: row["PredictionString"].split()[0] for row in csv.DictReader(file)}
    return {}


def _from_devkit(data: Path) -> dict[str, str]:
    """Reads each image's WordNet id from the development kit, whose numbers do not follow the sorted ids."""
    if not data.is_dir():
        return {}
    from scipy.io import loadmat

    with (data / "meta.mat").open("rb") as file:
        synsets = loadmat(file, squeeze_me=True)["synsets"]
    names = dict(zip(map(int, synsets["ILSVRC2012_ID"]), map(str, synsets["WNID"]), strict=True))
    numbers = (data / "ILSVRC2012_validation_ground_truth.txt").read_text(encoding="utf-8-sig").split()
    return {f"ILSVRC2012_val_{row:08}": names[int(number)] for row, number in enumerate(numbers, 1)}
