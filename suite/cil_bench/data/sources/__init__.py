"""The sources of images: folders, lists, published data sets and plug-ins. Listing their images needs no torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.data.sources.base import Source
from cil_bench.data.sources.digits import Digits, ScatteredDigits
from cil_bench.data.sources.domains import Domains
from cil_bench.data.sources.folder import Folder
from cil_bench.data.sources.list_dataset import Listed
from cil_bench.data.sources.published.base import Published, open_published
from cil_bench.data.sources.published.cars import Cars
from cil_bench.data.sources.published.cifar import Cifar10, Cifar100
from cil_bench.data.sources.published.cub200 import Cub200
from cil_bench.data.sources.published.imagenet import ImageNet1k, ImageNet100, ImageNetA, ImageNetR, TinyImageNet
from cil_bench.data.sources.published.mnist import Mnist
from cil_bench.data.sources.seeded_split import SeededSplit
from cil_bench.data.sources.supplied import Supplied
from cil_bench.plugin import DatasetReader
from cil_bench.spec.schema import Dataset

BUILT_IN = {"digits": Digits, "scattered_digits": ScatteredDigits}
PUBLISHED: dict[str, type[Published]] = {
    "mnist": Mnist,
    "cifar10": Cifar10,
    "cifar100": Cifar100,
    "cub200": Cub200,
    "cars": Cars,
    "tiny_imagenet": TinyImageNet,
    "imagenet1k": ImageNet1k,
    "imagenet100": ImageNet100,
    "imagenet_r": ImageNetR,
    "imagenet_a": ImageNetA,
}


def open_source(dataset: Dataset, supplied: Mapping[str, DatasetReader], domains: Sequence[str] = ()) -> Source:
    """Returns the source that a spec's `dataset` names. `supplied` has the plug-ins' data sets, by name.

    With `domains`, the data set is a folder that has a folder of classes for each of them.
    """
    root = None if dataset.root is None else Path(dataset.root)
    if built_in := BUILT_IN.get(dataset.name):
        if root:
            problem = f"{dataset.name} is built in and has no root."
            raise InputError(f"{problem} Remove this key, or set dataset.name: folder.")
        return built_in()
    may_be_file = dataset.name == "list" or dataset.name in supplied
    if root and not (root.exists() if may_be_file else root.is_dir()):
        expected = "file or folder" if may_be_file else "folder"
        raise InputError(f"there is no {expected} {root}. A relative path is relative to the spec.")
    if dataset.name in supplied:
        return Supplied(dataset.name, supplied[dataset.name], root)
    test_split = SeededSplit(dataset.test_share, dataset.split_seed)
    if kind := PUBLISHED.get(dataset.name):
        source = open_published(kind, root, dataset.crop is not False, test_split)
        if isinstance(source, Mnist):
            source.pad(dataset.padding)
        return source
    if root is None:
        raise InputError(f"this key is required for a {dataset.name} data set. Say where its files are.")
    if domains:
        return Domains(root, domains, test_split)
    return Listed(root, test_split) if dataset.name == "list" else Folder(root, test_split)
