"""ImageNet (Deng et al., 2009) and its subsets. Their test labels are not public, so `val/` is the test split."""

from typing import ClassVar

from cil_bench.base.errors import InputError
from cil_bench.base.hashing import digest
from cil_bench.base.warnings import DataWarning
from cil_bench.data.sources.base import ImageFile, Split
from cil_bench.data.sources.folder import Folder, images_under, loose_images, visible
from cil_bench.data.sources.published.base import Listing, PublishedFiles
from cil_bench.data.sources.published.downloads import Archive
from cil_bench.data.sources.published.imagenet_labels import validation_classes


class _Subset(PublishedFiles):
    """The base of the data sets whose classes are named by WordNet ids."""

    lists: ClassVar[dict[str, str]] = {}
    """The published lists of classes, by the digest of their sorted WordNet ids."""

    def _in_folders(self, folder: str, classes: list[str], split: Split) -> list[tuple[str, Split, ImageFile]]:
        """Lists the images in `folder/<class>/`, each with its class and `split`."""
        images = []
        for name in classes:
            for path in images_under(self.root / folder / name, self._skipped[name]):
                images.append((name, split, ImageFile(path)))
        return images

    def _in_train_and_val(self, classes: list[str]) -> list[tuple[str, Split, ImageFile]]:
        """Lists the images of ImageNet's own layout, whose `val/` may have class folders or not."""
        train = self._in_folders("train", classes, "train")
        has_class_folders = (self.root / "val" / classes[0]).is_dir()
        loose = [] if has_class_folders else loose_images(self.root / "val")
        if not loose:
            return train + self._in_folders("val", classes, "test")
        labelled = validation_classes(self.root, loose)
        return train + [(name, "test", ImageFile(path)) for path, name in labelled.items()]

    def _identify_classes(self, classes: list[str]) -> None:
        """Looks the classes up among the published lists. It says which they are if there are several, or if none."""
        known = self.lists.get(digest(sorted(classes)))
        self.has_other_classes = known is None
        if len(self.lists) > 1 or not known:
            what = known or f"no published list of {self.folder_names[0]}, so the results do not compare with papers'"
            self.warnings = [*self.warnings, DataWarning(f"The {len(classes)} classes are {what}.")]


class TinyImageNet(_Subset):
    """Tiny ImageNet, from Stanford's CS231n. Label ids follow the sorted WordNet ids."""

    folder_names = ("tiny-imagenet-200",)
    contents = "Tiny ImageNet's wnids.txt, train/ and val/"
    class_count = 200
    archive = Archive("http://cs231n.stanford.edu/tiny-imagenet-200.zip", "90528d7ca1a48142e341f4ef8d21d0de")
    default_size = 64

    def read_annotations(self) -> Listing:
        classes = sorted((self.root / "wnids.txt").read_text(encoding="utf-8-sig").split())
        lines = (self.root / "val" / "val_annotations.txt").read_text(encoding="utf-8-sig").splitlines()
        images = self._in_folders("train", classes, "train")
        annotations = [line.split() for line in lines if line.strip()]
        for file, name, *_ in sorted(annotations):
            images.append((name, "test", ImageFile(str(self.root / "val" / "images" / file))))
        return classes, images


class ImageNet100(_Subset):
    """Reads the class folders that are there. Of all 1,000, it takes the first 100 of the literature's order 1993."""

    folder_names = ("imagenet100",)
    contents = "train/<WordNet id>/ and val/<WordNet id>/, for 100 classes of ImageNet or all 1,000"
    class_count = 100
    lists = {
        "b318d52ba147c78c1afb": "the first 100 of ImageNet in order 1993",
        "dbb21e18a3a16c9f1fff": "ImageNet's first 100 by WordNet id, as in PODNet's code",
        "062273b47c9d66737eb8": "the list of Contrastive Multiview Coding (Tian et al.)",
        "c28f0d07c7edcb5add03": "those of mini-ImageNet",
    }

    def read_annotations(self) -> Listing:
        from numpy.random import RandomState

        classes = [entry.name for entry in visible(self.root / "train") if entry.is_dir()]
        if len(classes) == 1000:
            classes = sorted(classes[label] for label in RandomState(1993).permutation(1000)[:100])
        if not 0 < len(classes) <= self.class_count:
            raise InputError(f"{self.root / 'train'} has {len(classes)} classes. It must hold {self.contents}.")
        self._identify_classes(classes)
        return classes, self._in_train_and_val(classes)


class ImageNet1k(_Subset):
    """All of ILSVRC 2012. Label ids follow the sorted WordNet ids."""

    folder_names = ("imagenet1k", "imagenet", "ILSVRC/Data/CLS-LOC")
    contents = "train/<WordNet id>/ and val/, for ImageNet's 1,000 classes"
    class_count = 1000
    lists = {"1c414e085623e7f4458c": "ImageNet-1k's"}

    def read_annotations(self) -> Listing:
        classes = [entry.name for entry in visible(self.root / "train") if entry.is_dir()]
        if not classes:
            raise InputError(f"{self.root / 'train'} has no folders. Unpack each class's archive into one of its own.")
        self._identify_classes(classes)
        return classes, self._in_train_and_val(classes)


class ImageNetR(_Subset):
    """Renditions of 200 classes (Hendrycks et al., 2021). Its makers give no training split; papers share one."""

    folder_names = ("imagenet-r",)
    contents = "train/<WordNet id>/ and test/<WordNet id>/, or the class folders as the archive unpacks"
    class_count = 200
    lists = {"6e5f4b00ca92f01e33a7": "ImageNet-R's"}

    def read_annotations(self) -> Listing:
        folder = Folder(self.root, self.test_split)
        self.warnings = list(folder.warnings)
        if not folder.is_split:
            message = "The data set has no train/ and test/, so it is split at random, and not as in the papers."
            self.warnings = [*self.warnings, DataWarning(message)]
        self._identify_classes(folder.classes)
        splits: tuple[Split, Split] = ("train", "test")
        images = []
        for name in folder.classes:
            for split in splits:
                images += [(name, split, file) for file in folder.files(name, split)]
        self._skipped |= {name: list(folder.skipped(name)) for name in folder.classes}
        return folder.classes, images


class ImageNetA(ImageNetR):
    """Photographs of 200 classes that ResNet-50 gets wrong (Hendrycks et al., 2021), laid out in the same ways."""

    folder_names = ("imagenet-a",)
    lists = {"63ad1543c6f61e49bead": "ImageNet-A's"}
