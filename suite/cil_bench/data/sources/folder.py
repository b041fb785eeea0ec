"""Data sets that have a folder of images for each class."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.data.class_names import as_printed, class_names, composed, spelled_out
from cil_bench.data.sources.base import FileSource, ImageFile, Split
from cil_bench.data.sources.image_formats import is_image, looks_like_image
from cil_bench.data.sources.seeded_split import SeededSplit

_TRAIN = ("train", "training")
_TEST = ("test", "testing", "val", "valid", "validation")


class Folder(FileSource):
    """Reads `train/<class>/` beside `test/<class>/` or `val/<class>/`, or splits bare class folders at random."""

    def __init__(self, root: Path, test_split: SeededSplit) -> None:
        self._test_split = test_split
        inside = _subfolders(root)
        train = _first_named(inside, _TRAIN)
        test = _first_named(inside, _TEST)
        if bool(train) != bool(test):
            missing = "test/ or val/" if train else "train/"
            fix = f"To have {train or test} split at random, name it as the root."
            raise InputError(f"{root} has no {missing} folder. It must hold train/<class>/ and test/<class>/. {fix}")
        self.is_split = bool(train)
        self._places: dict[Split, Path] = {"train": train or root, "test": test or root}
        self._folders = _class_folders(self._places, root)
        self.classes = sorted(self._folders["train"])
        if not self.classes:
            raise InputError(f"{train or root} has no folders. Put each class's images in a folder of its own.")
        nested = [] if train else [path for path in inside.values() if (path / "train").is_dir()]
        if nested:
            raise InputError(f"{nested[0]} holds a train/ folder, so it is not a class. Name it as the root.")
        if test and not self._folders["test"] and loose_images(test):
            raise InputError(f"{test} holds images but no class folders. Put each into {test.name}/<class>/.")
        self.warnings = list(self._left_out(inside))
        self._listed: dict[tuple[str, Split], list[ImageFile]] = {}
        self._skipped: dict[str, list[str]] = defaultdict(list)

    def _left_out(self, inside: dict[str, Path]) -> Iterator[DataWarning]:
        """Yields a warning for each class, image or folder under the root that is not used."""
        train = self._places["train"]
        test = self._places["test"]
        for name in sorted(self._folders["test"].keys() - self._folders["train"].keys()):
            yield DataWarning(f"The class '{name}' is in {test.name}/ but not in {train.name}/, so it is left out.")
        loose = loose_images(train) if train == test else loose_images(train) + loose_images(test)
        if loose:
            yield DataWarning(f"Left out, as in no class's folder: {counted(len(loose), 'image')}.", loose)
        for name, path in inside.items():
            if self.is_split and name.lower() in (*_TRAIN, *_TEST) and path not in (train, test):
                yield DataWarning(f"The folder {name}/ is not used. Validation images are drawn from {train.name}/.")

    def skipped(self, name: str) -> Sequence[str]:
        return self._skipped[name]

    def files(self, name: str, split: Split) -> list[ImageFile]:
        if (name, split) not in self._listed:
            self._list(name, split)
        if not self._listed[name, split]:
            place = self._places[split] / name
            unread = [path for path in self._skipped[name] if Path(path).is_relative_to(place)]
            fix = f"Files such as {unread[0]} cannot be read: convert them" if unread else "Add some"
            raise InputError(f"class '{name}' has no images in {place}. {fix}, or leave it out of scenario.order.")
        return self._listed[name, split]

    def _list(self, name: str, split: Split) -> None:
        """Lists a class's images in one split. If the data set has no split of its own, that gives both."""
        folder = self._folders[split].get(name)
        found = list(map(ImageFile, images_under(folder, self._skipped[name]))) if folder else []
        if self.is_split:
            self._listed[name, split] = found
            return
        if len(found) == 1:
            raise InputError(f"class '{name}' has one image in {folder}, but needs one to train and one to test.")
        for drawn_split, files in self._test_split.apply(name, found).items():
            self._listed[name, drawn_split] = files


def visible(folder: Path) -> list[os.DirEntry[str]]:
    """Lists a folder in sorted order, without hidden files and those that macOS and Synology leave behind."""
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__MACOSX", "@eaDir"))]
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}.") from None
    return sorted(entries, key=lambda entry: composed(entry.name))


def loose_images(folder: Path) -> list[str]:
    """Returns the images that lie directly in a folder."""
    return [entry.path for entry in visible(folder) if not entry.is_dir() and is_image(entry.name)]


def images_under(folder: Path, skipped: list[str], above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Yields the images in a folder and all folders below it, and adds to `skipped` what only looks like an image.

    `above` has the real paths of the folders that led here, by which a circle of links is found.
    """
    real = folder.resolve()
    if any(visited.is_relative_to(real) for visited in above):
        raise InputError(f"{folder} links back to {real}, which holds it. Remove the link.")
    for entry in visible(folder):
        if entry.is_dir():
            yield from images_under(Path(entry.path), skipped, above | {real})
        elif is_image(entry.name):
            yield entry.path
        elif entry.is_file() and looks_like_image(entry.path):
            skipped.append(entry.path)


def _first_named(folders: dict[str, Path], names: Sequence[str]) -> Path | None:
    """Returns the folder with the first of these lower-case names that any has, in whatever case it is written."""
    by_lower_case = {name.lower(): path for name, path in folders.items()}
    for name in names:
        if name in by_lower_case:
            return by_lower_case[name]
    return None


def _class_folders(places: dict[Split, Path], root: Path) -> dict[Split, dict[str, Path]]:
    """Returns each split's folders by the name of their class.

    A test folder whose name differs from a training folder's only invisibly, as by a no-break space, gets that name.
    """
    train = _subfolders(places["train"])
    test = _subfolders(places["test"])
    name_of = class_names([*train, *test], root)
    in_train = {name_of[name]: name for name in train}
    return {"train": train, "test": {in_train.get(name_of[name], name): path for name, path in test.items()}}


def _subfolders(folder: Path) -> dict[str, Path]:
    """Returns a folder's folders by name. It refuses names that are not UTF-8, or that look alike."""
    paths = [Path(entry.path) for entry in visible(folder) if entry.is_dir()]
    for path in paths:
        if path.name.encode(errors="replace").decode() != path.name:
            raise InputError(f"the name of the folder {path.name!a} in {folder} is not UTF-8. Rename it.")
    _refuse_twins(paths)
    return {composed(path.name): path for path in paths}


def _refuse_twins(folders: list[Path]) -> None:
    """Refuses folders whose names print alike. They are not merged, since one is often a copy of the other."""
    by_print: dict[str, Path] = {}
    for folder in folders:
        twin = by_print.setdefault(as_printed(folder.name), folder)
        if twin != folder:
            both = f"{spelled_out(twin.name)} and {spelled_out(folder.name)}"
            raise InputError(f"{folder.parent} has two folders whose names look alike, {both}. Merge or rename them.")
