"""Data sets whose images are listed in CSV files, or in FACIL's train.txt and test.txt."""

from collections.abc import Iterator
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.data.sources.base import FileSource, ImageFile, Split
from cil_bench.data.sources.class_names import as_number, class_names, composed
from cil_bench.data.sources.list_files import Line, read_list
from cil_bench.data.sources.seeded_split import SeededSplit

_STEMS: dict[Split, list[str]] = {"train": ["train"], "test": ["test", "val", "valid", "validation"]}


class Listed(FileSource):
    def __init__(self, root: Path, test_split: SeededSplit) -> None:
        self.root = root
        lines = list(read_list(root) if root.is_file() else _read_folder(root))
        if not lines:
            raise InputError(f"{root} lists no images. Write a path and a class on each line.")
        self._listed: dict[tuple[str, Split], list[ImageFile]] = {}
        name_of = class_names((label for _, _, label, _ in lines), root)
        lines = [(place, path, name_of[label], split) for place, path, label, split in lines]
        names = sorted({name for _, _, name, _ in lines})
        self.classes = self.in_sorted_order(names)
        stated = {split for *_, split in lines}
        splits: dict[str, Split] = {"": "train", "train": "train", "test" if "test" in stated else "val": "test"}
        if unused := sum(split not in splits for *_, split in lines):
            drawn = "Validation images are drawn from the training images."
            self.warnings = [DataWarning(f"Left out, as marked val: {counted(unused, 'image')}. {drawn}")]
        class_of: dict[str, str] = {}
        split_of: dict[str, Split] = {}
        # Sorted, so that the order of the lines changes no result.
        for place, path, name, split in sorted(lines, key=lambda line: composed(line[1])):
            if class_of.setdefault(path, name) != name:
                raise InputError(f"{place}: {path} is listed as both '{class_of[path]}' and '{name}'. Keep one.")
            if split in splits:
                if split_of.setdefault(path, splits[split]) != splits[split]:
                    raise InputError(f"{place}: {path} is listed both for training and for testing. Keep one.")
                files = self._listed.setdefault((name, splits[split]), [])
                if files[-1:] != [ImageFile(path)]:
                    files.append(ImageFile(path))
        if stated == {""}:
            for name in names:
                parts = test_split.apply(name, self._listed[name, "train"])
                self._listed |= {(name, part): files for part, files in parts.items()}

    def in_sorted_order(self, names: list[str]) -> list[str]:
        """Numeric labels are label ids, as in FACIL."""
        numbers = {name: number for name in names if (number := as_number(name)) is not None}
        return sorted(names, key=lambda name: (numbers[name], name)) if len(numbers) == len(names) else sorted(names)

    def files(self, name: str, split: Split) -> list[ImageFile]:
        if not self._listed.get((name, split)):
            raise InputError(f"class '{name}' has no {split} images in {self.root}. Add some, or leave it out.")
        return self._listed[name, split]


def _read_folder(root: Path) -> Iterator[Line]:
    lists = {path.name.lower(): path for path in root.iterdir()}
    for split, stems in _STEMS.items():
        stem = next((stem for stem in stems if lists.keys() & {f"{stem}.csv", f"{stem}.txt"}), stems[0])
        found = [lists[name] for name in (f"{stem}.csv", f"{stem}.txt") if name in lists]
        if len(found) != 1:
            problem = f"has both {stem}.csv and {stem}.txt. Keep one" if found else f"has no {stem}.txt or {stem}.csv"
            raise InputError(f"{root} {problem}. Name a folder with a train and a test list, or one CSV file.")
        lines = list(read_list(found[0], is_one_split=True))
        has_others = any(stated == split for *_, stated in lines)
        for place, path, name, stated in lines:
            if stated not in ("", "val", split):
                raise InputError(f"{place}: this line's split is {stated}. Move it, or name one file as the root.")
            yield place, path, name, "val" if stated == "val" and has_others else split
