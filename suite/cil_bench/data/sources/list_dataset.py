"""Data sets whose images are listed in CSV files, or in FACIL's train.txt and test.txt."""

from collections.abc import Iterator
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.data.class_names import as_number, class_names, composed
from cil_bench.data.sources.base import FileSource, ImageFile, Split
from cil_bench.data.sources.list_parsing import ListedImage, read_list
from cil_bench.data.sources.seeded_split import SeededSplit

_STEMS: dict[Split, list[str]] = {"train": ["train"], "test": ["test", "val", "valid", "validation"]}


class Listed(FileSource):
    """Reads one list of images, or a folder with a training and a test list. A list without splits is split here."""

    def __init__(self, root: Path, test_split: SeededSplit) -> None:
        self.root = root
        images = list(read_list(root) if root.is_file() else _read_folder(root))
        if not images:
            raise InputError(f"{root} lists no images. Write a path and a class on each line.")
        name_of = class_names((image.label for image in images), root)
        images = [image._replace(label=name_of[image.label]) for image in images]
        names = sorted({image.label for image in images})
        self.classes = self.in_sorted_order(names)

        stated = {image.split for image in images}
        # Images marked val serve as the test images, unless others are marked test.
        tested = "test" if "test" in stated else "val"
        splits: dict[str, Split] = {"": "train", "train": "train", tested: "test"}
        unused = sum(image.split not in splits for image in images)
        if unused:
            drawn = "Validation images are drawn from the training images."
            self.warnings = [DataWarning(f"Left out, as marked val: {counted(unused, 'image')}. {drawn}")]

        self._listed = _by_class_and_split(images, splits)
        if stated == {""}:
            for name in names:
                for split, files in test_split.apply(name, self._listed[name, "train"]).items():
                    self._listed[name, split] = files

    def in_sorted_order(self, names: list[str]) -> list[str]:
        """Sorts by value if all names are numbers, since those are label ids, as in FACIL."""
        if any(as_number(name) is None for name in names):
            return sorted(names)
        return sorted(names, key=lambda name: (as_number(name), name))

    def files(self, name: str, split: Split) -> list[ImageFile]:
        if not self._listed.get((name, split)):
            raise InputError(f"class '{name}' has no {split} images in {self.root}. Add some, or leave it out.")
        return self._listed[name, split]


def _by_class_and_split(
    images: list[ListedImage], splits: dict[str, Split]
) -> dict[tuple[str, Split], list[ImageFile]]:
    """Groups the images, each once, and refuses one that is listed under two classes or in both splits.

    `splits` says what each stated split is used as. Images of any other are left out.
    """
    grouped: dict[tuple[str, Split], list[ImageFile]] = {}
    class_of: dict[str, str] = {}
    split_of: dict[str, Split] = {}
    # They are sorted, so that the order of the lines changes no result.
    for place, path, name, stated in sorted(images, key=lambda image: composed(image.path)):
        if class_of.setdefault(path, name) != name:
            raise InputError(f"{place}: {path} is listed as both '{class_of[path]}' and '{name}'. Keep one.")
        if stated not in splits:
            continue
        split = splits[stated]
        if split_of.setdefault(path, split) != split:
            raise InputError(f"{place}: {path} is listed both for training and for testing. Keep one.")
        files = grouped.setdefault((name, split), [])
        is_repeated = files and files[-1].path == path
        if not is_repeated:
            files.append(ImageFile(path))
    return grouped


def _read_folder(root: Path) -> Iterator[ListedImage]:
    """Yields the images of a folder's training list and of its test list, each with its list's split."""
    for split, stems in _STEMS.items():
        images = list(read_list(_find_list(root, stems), is_one_split=True))
        # Lines marked val stay apart only if the list also marks lines with its own split.
        marks_own_split = any(image.split == split for image in images)
        for image in images:
            if image.split not in ("", "val", split):
                problem = f"{image.place}: this line's split is {image.split}."
                raise InputError(f"{problem} Move it, or name one file as the root.")
            yield image if image.split == "val" and marks_own_split else image._replace(split=split)


def _find_list(root: Path, stems: list[str]) -> Path:
    """Returns the .csv or .txt file with the first of these stems that the folder has."""
    by_lower_case = {path.name.lower(): path for path in root.iterdir()}
    fix = "Name a folder with a train and a test list, or one CSV file."
    for stem in stems:
        found = [by_lower_case[name] for name in (f"{stem}.csv", f"{stem}.txt") if name in by_lower_case]
        if len(found) > 1:
            raise InputError(f"{root} has both {stem}.csv and {stem}.txt. Keep one. {fix}")
        if found:
            return found[0]
    raise InputError(f"{root} has no {stems[0]}.txt or {stems[0]}.csv. {fix}")
