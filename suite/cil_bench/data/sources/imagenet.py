"""Subsets of ImageNet (Deng et al., 2009). Their test labels are not public, so `val/` is the test split."""

from pathlib import Path

from cil_bench.data.archives import Archive
from cil_bench.data.sources.base import ImageFile, Split
from cil_bench.data.sources.folder import Folder, images_under, visible
from cil_bench.data.sources.published import Listing, PublishedFiles
from cil_bench.errors import InputError


def _in_folders(root: Path, classes: list[str], split: Split) -> list[tuple[str, Split, ImageFile]]:
    return [(name, split, ImageFile(path)) for name in classes for path in images_under(root / name)]


class TinyImageNet(PublishedFiles):
    """From Stanford's CS231n. Label ids follow the sorted WordNet ids."""

    folder_name = "tiny-imagenet-200"
    contents = "Tiny ImageNet's wnids.txt, train/ and val/"
    class_count = 200
    archive = Archive("http://cs231n.stanford.edu/tiny-imagenet-200.zip", "90528d7ca1a48142e341f4ef8d21d0de")
    default_size = 64

    def read_annotations(self) -> Listing:
        classes = sorted((self.root / "wnids.txt").read_text(encoding="utf-8-sig").split())
        lines = (self.root / "val" / "val_annotations.txt").read_text(encoding="utf-8-sig").splitlines()
        images = _in_folders(self.root / "train", classes, "train")
        for file, name, *_ in sorted(filter(None, map(str.split, lines))):
            images.append((name, "test", ImageFile(str(self.root / "val" / "images" / file))))
        return classes, images


class ImageNet100(PublishedFiles):
    """The class folders that are there. Of all 1,000, it takes the first 100 of the literature's order 1993."""

    folder_name = "imagenet100"
    contents = "train/<WordNet id>/ and val/<WordNet id>/, for 100 classes of ImageNet or all 1,000"
    class_count = 100

    def read_annotations(self) -> Listing:
        from numpy.random import RandomState

        classes = [entry.name for entry in visible(self.root / "train") if entry.is_dir()]
        if len(classes) == 1000:
            classes = sorted(classes[label] for label in RandomState(1993).permutation(1000)[:100])
        if not 0 < len(classes) <= self.class_count:
            raise InputError(f"{self.root / 'train'} has {len(classes)} classes. It must hold {self.contents}.")
        return classes, _in_folders(self.root / "train", classes, "train") + _in_folders(
            self.root / "val", classes, "test"
        )


class ImageNetR(PublishedFiles):
    """Renditions of 200 classes (Hendrycks et al., 2021). Its makers give no training split; papers share one."""

    folder_name = "imagenet-r"
    contents = "train/<WordNet id>/ and test/<WordNet id>/, or the class folders as the archive unpacks"
    class_count = 200

    def read_annotations(self) -> Listing:
        folder = Folder(self.root, self.test_split)
        self.warnings = folder.warnings
        if not folder.is_split:
            self.warnings = [
                f"{self.root} has no train/ and test/, so it is split at random, and not as in the papers."
            ]
        splits: tuple[Split, Split] = "train", "test"
        return folder.classes, [
            (n, split, file) for n in folder.classes for split in splits for file in folder.files(n, split)
        ]


class ImageNetA(ImageNetR):
    """Photographs of 200 classes that ResNet-50 gets wrong (Hendrycks et al., 2021), laid out in the same ways."""

    folder_name = "imagenet-a"
