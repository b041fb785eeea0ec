"""Data sets whose images are listed in CSV files, or in FACIL's train.txt and test.txt."""

import csv
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from cil_bench.data.names import composed
from cil_bench.data.sources.base import FileSource, ImageFile, Split
from cil_bench.data.sources.seeded_split import SeededSplit
from cil_bench.errors import InputError

MAX_LIST_BYTES = 2**30
_SPLITS: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_VALIDATION = ("val", "valid", "validation")
_HEADINGS = (
    {"path", "file", "filename", "filepath", "image", "img", "imagepath", "imgpath", "imagename", "imagefile"},
    {"label", "labels", "class", "classname", "category", "target"},
    {"split", "set", "subset"},
)

Line = tuple[str, str, str, str]
"""Where it is written, the image's path, its class, and its split or nothing."""


class Listed(FileSource):
    def __init__(self, root: Path, test_split: SeededSplit) -> None:
        self.root = root
        lines = list(_read(root) if root.is_file() else _read_folder(root))
        if not lines:
            raise InputError(f"{root} lists no images. Write a path and a class on each line.")
        self._listed: dict[tuple[str, Split], list[ImageFile]] = {}
        names = sorted({name for _, _, name, _ in lines})
        self.classes = self.in_sorted_order(names)
        is_split = any(split for *_, split in lines)
        splits = dict(_SPLITS)
        if not any(_SPLITS.get(split) == "test" for *_, split in lines):
            splits |= dict.fromkeys(_VALIDATION, "test")
        class_of: dict[str, str] = {}
        # Sorted, so that the order of the lines changes no result.
        for place, path, name, split in sorted(lines, key=lambda line: composed(line[1])):
            if class_of.setdefault(path, name) != name:
                raise InputError(f"{place}: {path} is listed as both '{class_of[path]}' and '{name}'. Keep one.")
            if is_split and split not in splits and split not in _VALIDATION:
                raise InputError(f"{place}: the split must be train, val or test, not '{split}'.")
            if not is_split or split in splits:
                files = self._listed.setdefault((name, splits.get(split, "train")), [])
                if files[-1:] != [ImageFile(path)]:
                    files.append(ImageFile(path))
        if not is_split:
            for name in names:
                parts = test_split.apply(name, self._listed[name, "train"])
                self._listed |= {(name, part): files for part, files in parts.items()}

    def in_sorted_order(self, names: list[str]) -> list[str]:
        """Numeric labels are label ids, as in FACIL."""
        are_numbers = all(name.isdecimal() and len(name) < 20 for name in names)
        return sorted(sorted(names), key=int) if are_numbers else sorted(names)

    def files(self, name: str, split: Split) -> list[ImageFile]:
        if not self._listed.get((name, split)):
            raise InputError(f"class '{name}' has no {split} images in {self.root}. Add some, or leave it out.")
        return self._listed[name, split]


def _read_folder(root: Path) -> Iterator[Line]:
    lists = {path.name.lower(): path for path in root.iterdir()}
    for stems in (["train"], ["test", *_VALIDATION]):
        stem = next((stem for stem in stems if lists.keys() & {f"{stem}.csv", f"{stem}.txt"}), stems[0])
        found = [lists[name] for name in (f"{stem}.csv", f"{stem}.txt") if name in lists]
        if len(found) != 1:
            problem = f"has both {stem}.csv and {stem}.txt. Keep one" if found else f"has no {stem}.txt or {stem}.csv"
            raise InputError(f"{root} {problem}. Name a folder with a train and a test list, or one CSV file.")
        yield from ((place, path, name, stems[0]) for place, path, name, _ in _read(found[0]))


def _read(file: Path) -> Iterator[Line]:
    columns: list[int | None] = [0, 1, 2]
    for position, (number, cells) in enumerate(_rows(file)):
        if not position and (named := _named_columns(cells, file)):
            columns = named
            continue
        path, name, split = (cells[column] if column is not None and column < len(cells) else "" for column in columns)
        if not path or not name:
            raise InputError(f"{file}:{number}: a line needs a path and a class, but this has {cells}.")
        path = os.path.normpath(file.parent / path.replace("\\", "/"))
        yield f"{file}:{number}", path, composed(name), split.lower()


def _named_columns(cells: list[str], file: Path) -> list[int | None] | None:
    """Where the path, the class and the split are, if this is a heading."""
    plain = ["".join(filter(str.isalnum, cell.lower())) for cell in cells]
    columns = [next((n for n, cell in enumerate(plain) if cell in headings), None) for headings in _HEADINGS]
    if None not in columns[:2]:
        return columns
    if "." not in cells[0]:
        raise InputError(f"{file}: cannot tell the columns {cells} apart. Name them path, label and, if any, split.")
    return None


def _rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    """The lines that are not blank, with their numbers."""
    try:
        if file.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{file} is over the limit of {MAX_LIST_BYTES:,} bytes for a list.")
        text = file.read_text(encoding="utf-8-sig")
        first = text.lstrip().partition("\n")[0]
        delimiter = max("\t;,", key=first.count)
        # FACIL's paths may hold spaces and commas, and its labels are numbers.
        if delimiter not in first or (file.suffix.lower() == ".txt" and _ends_like_facils(first)):
            rows = ((number, line.rsplit(maxsplit=1)) for number, line in enumerate(text.split("\n"), 1))
        else:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = ((reader.line_num, cells) for cells in reader)
        yield from ((number, [cell.strip() for cell in cells]) for number, cells in rows if "".join(cells).strip())
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {file}: {error}.") from None


def _ends_like_facils(line: str) -> bool:
    return bool(re.search(r"\.\w+ +\d+\s*$", line))
