"""Reads a list of images as people and spreadsheets save it, and finds out which column is which."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cil_bench.base.errors import InputError
from cil_bench.data.class_names import as_printed, composed
from cil_bench.data.sources.image_formats import is_image

MAX_LIST_BYTES = 2**30
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_PATHS = {"path", "file", "filename", "filepath", "image", "img", "imagepath", "imgpath", "imagename", "imagefile"}
_LABELS = {"label", "labels", "class", "classname", "category", "target"}
_SPLITS = {"split", "set", "subset"}
# This matches a heading such as is_train, over a column of yes and no.
_FLAG = re.compile(f"(?:is)?({'|'.join(SPLIT_WORDS)})(?:image|img|set)?")
_ANSWERS = dict.fromkeys(["1", "true", "yes", "y"], True) | dict.fromkeys(["0", "false", "no", "n"], False)
_MAX_LINES_ABOVE = 20
# NumPy, pandas and spreadsheets write these where there is no value. NA, None and null can be real classes.
_MISSING = re.compile(r"nan|NaN|<NA>|#?N/A|n/a|#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")
# A long list repeats its few classes and splits.
_printed = lru_cache(2**16)(as_printed)


class ListedImage(NamedTuple):
    """One line of a list."""

    place: str
    """The list's file and the line's number, for messages."""
    path: str
    label: str
    split: str
    """It is `train`, `val` or `test`, or empty if the list states none."""


class _Row(NamedTuple):
    number: int
    cells: list[str]


def read_list(file: Path, is_one_split: bool = False) -> Iterator[ListedImage]:
    """Yields the images that a file lists.

    Set `is_one_split` if the file's name gives the split, so that a column of other things is not mistaken for it.
    """
    rows = _rows(file)
    if not rows:
        return
    first = rows[0].cells
    if _is_heading(first):
        heading = rows.pop(0).cells
        path_column = _named(heading, _PATHS)[0]
        label_column = _named(heading, _LABELS)[0]
    elif "." in first[0]:
        heading = []
        path_column = 0
        label_column = 1
    else:
        raise InputError(f"{file}: cannot tell the columns {first} apart. Name them path, label and, if any, split.")
    for row in rows:
        _check_row(file, row, path_column, label_column)
    splits = _splits(file, heading, rows, [path_column, label_column], is_one_split)
    for row, split in zip(rows, splits, strict=True):
        path = os.path.normpath(file.parent / row.cells[path_column].replace("\\", "/"))
        yield ListedImage(f"{file}:{row.number}", path, composed(row.cells[label_column]), split)


def _check_row(file: Path, row: _Row, path_column: int, label_column: int) -> None:
    """Refuses a line whose path or class is missing or unusable."""
    path = _cell(row.cells, path_column)
    label = _cell(row.cells, label_column)
    if not path or not _printed(label):
        raise InputError(f"{file}:{row.number}: a line needs a path and a class, but this has {row.cells}.")
    if "\0" in path:
        raise InputError(f"{file}:{row.number}: the path holds a NUL character. Save the list as CSV UTF-8.")
    if _MISSING.fullmatch(label):
        fix = "Give the image its class, remove the line, or rename the class if it is one."
        raise InputError(f"{file}:{row.number}: the class '{label}' stands for a missing value. {fix}")


def _splits(file: Path, heading: list[str], rows: list[_Row], taken: list[int], is_one_split: bool) -> list[str]:
    """Returns each row's split, or empty strings if no column but the `taken` ones gives it."""
    values = {}
    for column in range(max((len(row.cells) for row in rows), default=0)):
        if column not in taken:
            texts = [_printed(_cell(row.cells, column)).lower() for row in rows]
            values[column] = _from_flags(_cell(heading, column), texts)
    found = _split_columns(heading, values)
    if is_one_split:
        found = [column for column in found if set(values[column]) <= SPLIT_WORDS.keys()]
    if not found:
        return [""] * len(rows)

    titles = [f"'{heading[column]}'" if _cell(heading, column) else str(column + 1) for column in found]
    readings = [[SPLIT_WORDS.get(value, value) for value in values[column]] for column in found]
    if any(reading != readings[0] for reading in readings):
        raise InputError(
            f"{file}: the columns {' and '.join(titles)} could each be the split. Name the right one split."
        )
    for row, value in zip(rows, values[found[0]], strict=True):
        if value not in SPLIT_WORDS:
            fix = f"Correct the column {titles[0]}, or remove it if it is not the split."
            raise InputError(f"{file}:{row.number}: the split must be train, val or test, not {value!r}. {fix}")
    return readings[0]


def _split_columns(heading: list[str], values: dict[int, list[str]]) -> list[int]:
    """Returns the column that is named for the split, or else those of `values` that look as if they hold it."""
    named = _named(heading, _SPLITS)
    if named and any(values.get(named[0], ())):
        return [named[0]]
    likely = [column for column in values if _could_be_split(_cell(heading, column), values[column])]
    if likely or heading or not values:
        return likely
    # The third column of a list without a heading has no other use.
    third = min(values)
    return [third] if any(values[third]) else []


def _from_flags(title: str, values: list[str]) -> list[str]:
    """Turns the yes and no under a title such as is_train into splits. Any other column stays as it is."""
    flag = _FLAG.fullmatch(_plain(title))
    if not flag or not set(values) <= _ANSWERS.keys():
        return values
    if_yes = flag[1]
    if_no = "test" if SPLIT_WORDS[if_yes] == "train" else "train"
    return [if_yes if _ANSWERS[value] else if_no for value in values]


def _could_be_split(title: str, values: list[str]) -> bool:
    """Tells whether a column may hold the split. An occasional "train" is not enough, as that is also a vehicle."""
    words = [SPLIT_WORDS[value] for value in values if value in SPLIT_WORDS]
    has_several_splits = len(set(words)) > 1
    is_mostly_words = 2 * len(words) > sum(map(bool, values))
    is_titled_so = any(values) and bool(re.search("split|partition", _plain(title)))
    return has_several_splits or is_mostly_words or is_titled_so


def _rows(file: Path) -> list[_Row]:
    """Returns the lines that are not blank, from the heading or else from the first image on."""
    try:
        if file.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{file} is over the limit of {MAX_LIST_BYTES:,} bytes for a list.")
        lines = file.read_text(encoding="utf-8-sig").split("\n")
        delimiters = _top_delimiters(lines, file)
        if not delimiters:
            return []
        start = _table_start(lines, delimiters)
        return [_Row(start + number, cells) for number, cells in _parsed(lines[start:], delimiters[start])]
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {file}: {error}.") from None


def _top_delimiters(lines: list[str], file: Path) -> dict[int, str | None]:
    """Returns the delimiter of each of the file's first lines that are not blank, by the line's index.

    A title may stand above the header, so any of these lines could be the first of the table. `None` stands for a
    list whose columns are separated by a space.
    """
    # Excel reads a first line such as sep=; as stating the delimiter.
    stated = re.fullmatch(r'"?sep=(.)"?[,;\t ]*', lines[0], re.IGNORECASE)
    first = 1 if stated else 0
    filled = (index for index in range(first, len(lines)) if lines[index].strip(',;\t "'))
    top = islice(filled, _MAX_LINES_ABOVE)
    return {index: stated[1] if stated else _delimiter(lines[index], file) for index in top}


def _table_start(lines: list[str], delimiters: dict[int, str | None]) -> int:
    """Returns the index of the line at which the table begins, below any titles. It is one of `delimiters`."""
    cells = {}
    for index, delimiter in delimiters.items():
        row = next(_parsed([lines[index]], delimiter), None)
        cells[index] = row.cells if row else []
    in_table = [index for index in cells if _is_heading(cells[index]) or any(map(is_image, cells[index]))]
    start = in_table[0] if in_table else min(cells)
    if _is_heading(cells[start]):
        return start
    # A line of several cells above the first image is a heading of unknown columns. Those could be in any order, so
    # it is kept, to be refused, and is not skipped as a title.
    for index in cells:
        if index < start and delimiters[index] == delimiters[start] and sum(map(bool, cells[index])) > 1:
            return index
    return start


def _delimiter(line: str, file: Path) -> str | None:
    """Guesses a line's delimiter. It returns None for FACIL's lists, in which a number follows the last space."""
    delimiter = max("\t;,", key=line.count)
    is_facils = file.suffix.lower() == ".txt" and re.search(r"\.\w+ +\d+\s*$", line)
    return None if delimiter not in line or is_facils else delimiter


def _parsed(lines: Sequence[str], delimiter: str | None) -> Iterator[_Row]:
    """Splits lines into stripped cells, and skips the blank ones. Without a delimiter, it splits at the last space."""
    if delimiter:
        reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=delimiter != " ")
        rows = ((reader.line_num, cells) for cells in reader)
    else:
        rows = ((number, line.rsplit(maxsplit=1)) for number, line in enumerate(lines, 1))
    for number, cells in rows:
        if "".join(cells).strip():
            yield _Row(number, [cell.strip() for cell in cells])


def _is_heading(cells: list[str]) -> bool:
    """Tells whether a line names both a column of paths and a column of labels."""
    return bool(_named(cells, _PATHS) and _named(cells, _LABELS))


def _named(heading: list[str], names: set[str]) -> list[int]:
    """Returns the columns whose title is one of `names`, apart from its case and punctuation."""
    return [column for column, title in enumerate(heading) if _plain(title) in names]


def _plain(title: str) -> str:
    return "".join(filter(str.isalnum, title.lower()))


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""
