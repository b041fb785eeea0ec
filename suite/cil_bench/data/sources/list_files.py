"""Reads a list of images as people and spreadsheets save it, and finds out which column is which."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from cil_bench.data.formats import is_image
from cil_bench.data.names import as_printed, composed
from cil_bench.errors import InputError

MAX_LIST_BYTES = 2**30
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_PATHS = {"path", "file", "filename", "filepath", "image", "img", "imagepath", "imgpath", "imagename", "imagefile"}
_LABELS = {"label", "labels", "class", "classname", "category", "target"}
_SPLITS = {"split", "set", "subset"}
# A heading such as is_train, over a column of yes and no.
_FLAG = re.compile(f"(?:is)?({'|'.join(SPLIT_WORDS)})(?:image|img|set)?")
_ANSWERS = dict.fromkeys(["1", "true", "yes", "y"], True) | dict.fromkeys(["0", "false", "no", "n"], False)
_MAX_LINES_ABOVE = 20
# What NumPy, pandas and spreadsheets write where there is no value. NA, None and null can be real classes.
_MISSING = re.compile(r"nan|NaN|<NA>|#?N/A|n/a|#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")
# A long list repeats its few classes and splits.
_printed = lru_cache(2**16)(as_printed)

Line = tuple[str, str, str, str]
"""Where it is written, the image's path, its class, and `train`, `val`, `test` or nothing."""
_Row = tuple[int, list[str]]


def read_list(file: Path, is_one_split: bool = False) -> Iterator[Line]:
    """`is_one_split` if the file's name gives the split, so that a column of other things cannot be mistaken for it."""
    if not (rows := _rows(file)):
        return
    heading = rows.pop(0)[1] if _is_heading(rows[0][1]) else []
    if not heading and "." not in (first := rows[0][1])[0]:
        raise InputError(f"{file}: cannot tell the columns {first} apart. Name them path, label and, if any, split.")
    columns = [_named(heading, _PATHS)[0], _named(heading, _LABELS)[0]] if heading else [0, 1]
    for number, cells in rows:
        if not _cell(cells, columns[0]) or not _printed(_cell(cells, columns[1])):
            raise InputError(f"{file}:{number}: a line needs a path and a class, but this has {cells}.")
        if "\0" in cells[columns[0]]:
            raise InputError(f"{file}:{number}: the path holds a NUL character. Save the list as CSV UTF-8.")
        if _MISSING.fullmatch(label := cells[columns[1]]):
            fix = "Give the image its class, remove the line, or rename the class if it is one."
            raise InputError(f"{file}:{number}: the class '{label}' stands for a missing value. {fix}")
    for (number, cells), split in zip(rows, _splits(file, heading, rows, columns, is_one_split), strict=True):
        path, name = (cells[column] for column in columns)
        yield f"{file}:{number}", os.path.normpath(file.parent / path.replace("\\", "/")), composed(name), split


def _splits(file: Path, heading: list[str], rows: list[_Row], taken: list[int], is_one_split: bool) -> list[str]:
    """From the column that is named for it, or else from the one that holds such values."""
    others = [n for n in range(max((len(cells) for _, cells in rows), default=0)) if n not in taken]
    texts = {n: [_printed(_cell(cells, n)).lower() for _, cells in rows] for n in others}
    values = {n: _from_flags(_cell(heading, n), of_column) for n, of_column in texts.items()}
    named = [n for n in _named(heading, _SPLITS)[:1] if any(values.get(n, ()))]
    found = named or [n for n in others if _could_be_split(_cell(heading, n), values[n])]
    # The third column of a list without a heading has no other use.
    found = found or [n for n in others[:1] if not heading and any(values[n])]
    found = [n for n in found if not is_one_split or set(values[n]) <= SPLIT_WORDS.keys()]
    titles = [f"'{heading[n]}'" if _cell(heading, n) else str(n + 1) for n in found]
    if len({tuple(SPLIT_WORDS.get(value, value) for value in values[n]) for n in found}) > 1:
        raise InputError(
            f"{file}: the columns {' and '.join(titles)} could each be the split. Name the right one split."
        )
    if not found:
        return [""] * len(rows)
    for (number, _), value in zip(rows, values[found[0]], strict=True):
        if value not in SPLIT_WORDS:
            fix = f"Correct the column {titles[0]}, or remove it if it is not the split."
            raise InputError(f"{file}:{number}: the split must be train, val or test, not {value!r}. {fix}")
    return [SPLIT_WORDS[value] for value in values[found[0]]]


def _from_flags(title: str, values: list[str]) -> list[str]:
    if not (flag := _FLAG.fullmatch(_plain(title))) or not set(values) <= _ANSWERS.keys():
        return values
    otherwise = "test" if SPLIT_WORDS[flag[1]] == "train" else "train"
    return [flag[1] if _ANSWERS[value] else otherwise for value in values]


def _could_be_split(title: str, values: list[str]) -> bool:
    """One word alone does not do, as a train is also a vehicle."""
    words = [SPLIT_WORDS[value] for value in values if value in SPLIT_WORDS]
    is_mostly_words = 2 * len(words) > sum(map(bool, values))
    return len(set(words)) > 1 or is_mostly_words or (any(values) and bool(re.search("split|partition", _plain(title))))


def _rows(file: Path) -> list[_Row]:
    """The lines that are not blank, with their numbers, from the heading or else the first image on."""
    try:
        if file.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{file} is over the limit of {MAX_LIST_BYTES:,} bytes for a list.")
        lines = file.read_text(encoding="utf-8-sig").split("\n")
        stated = re.fullmatch(r'"?sep=(.)"?[,;\t ]*', lines[0], re.IGNORECASE)
        filled = (n for n, line in enumerate(lines) if line.strip(',;\t "') and (n or not stated))
        tops = {n: stated[1] if stated else _delimiter(lines[n], file) for n in islice(filled, _MAX_LINES_ABOVE)}
        cells = {n: next(_parsed(lines[n : n + 1], delimiter), (0, []))[1] for n, delimiter in tops.items()}
        start = next((n for n in tops if _is_heading(cells[n]) or any(map(is_image, cells[n]))), min(tops, default=0))
        # Columns that it does not know could be in any order, so their heading is not taken for a title.
        if not _is_heading(cells.get(start, [])):
            start = next(
                (n for n in tops if n < start and tops[n] == tops[start] and sum(map(bool, cells[n])) > 1), start
            )
        return [(start + number, row) for number, row in _parsed(lines[start:], tops[start])] if tops else []
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {file}: {error}.") from None


def _delimiter(line: str, file: Path) -> str | None:
    """`None` for FACIL's lists, whose paths may hold spaces and commas, and whose labels are numbers."""
    delimiter = max("\t;,", key=line.count)
    is_facils = file.suffix.lower() == ".txt" and re.search(r"\.\w+ +\d+\s*$", line)
    return None if delimiter not in line or is_facils else delimiter


def _parsed(lines: Sequence[str], delimiter: str | None) -> Iterator[_Row]:
    if delimiter:
        reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=delimiter != " ")
        rows = ((reader.line_num, cells) for cells in reader)
    else:
        rows = ((number, line.rsplit(maxsplit=1)) for number, line in enumerate(lines, 1))
    return ((number, [cell.strip() for cell in cells]) for number, cells in rows if "".join(cells).strip())


def _is_heading(cells: list[str]) -> bool:
    return bool(_named(cells, _PATHS) and _named(cells, _LABELS))


def _named(heading: list[str], names: set[str]) -> list[int]:
    return [column for column, title in enumerate(heading) if _plain(title) in names]


def _plain(title: str) -> str:
    return "".join(filter(str.isalnum, title.lower()))


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""
