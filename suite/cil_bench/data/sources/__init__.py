"""Where images come from. Listing needs no torch; only `load` decodes anything."""

from pathlib import Path

from cil_bench.data.sources.base import Source
from cil_bench.data.sources.cars import Cars
from cil_bench.data.sources.cifar100 import Cifar100
from cil_bench.data.sources.cub200 import Cub200
from cil_bench.data.sources.digits import Digits
from cil_bench.data.sources.folder import Folder
from cil_bench.data.sources.imagenet import ImageNet100, TinyImageNet
from cil_bench.data.sources.published import Absent, Published
from cil_bench.errors import InputError
from cil_bench.spec.schema import Dataset

_PUBLISHED: dict[str, type[Published]] = {
    "cifar100": Cifar100,
    "cub200": Cub200,
    "cars": Cars,
    "tiny_imagenet": TinyImageNet,
    "imagenet100": ImageNet100,
}


def open_source(dataset: Dataset) -> Source:
    root = None if dataset.root is None else Path(dataset.root)
    if dataset.name == "digits":
        if root:
            raise InputError("digits is built in and has no root. Remove this key, or set dataset.name: folder.")
        return Digits()
    if root and not root.is_dir():
        raise InputError(f"there is no folder {root}. A relative path is relative to the spec.")
    if kind := _PUBLISHED.get(dataset.name):
        return kind(root, crop=dataset.crop is not False) if root else Absent(kind)
    if root is None:
        raise InputError("this key is required for a folder data set. Name the folder that holds train/ and test/.")
    return Folder(root)
