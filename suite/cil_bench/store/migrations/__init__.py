"""Turns what earlier releases stored into today's format, as plain data. Nothing else knows of older formats.

Files are migrated as they are read, and stay as they are on the disk. A migration writes out the values that an old
trial really had, so a default can change without relabelling a result.

| Format | Brought |
|---|---|
| 2 | marks and the data set's name on rows |
| 3 | published figures, top-5 counts, Optuna's proposals, and checkpoints that leave out unchanged weights |
| 4 | descriptions with every option, one memory budget, new defaults, and plug-ins' versions from their syntax |

Fields that a format only added have defaults in the models, and need no migration.
"""

import re
from typing import Any

from cil_bench.base.errors import InputError
from cil_bench.spec.reading.document import Document, Origin
from cil_bench.store.migrations import format_3, format_3_checkpoints, format_3_records, format_3_specs

FORMAT = 4

# The first line of a spec that a run wrote. In format 3 only resolved-spec.yaml had it, and without the number.
_HEADER = re.compile(r"# Written by cil-bench [^\s,]+(?: in format (\d+))?, with ")
_TUNED_SPEC = re.compile(r"(^|[/\\])tuned(-\d+)?\.yaml$")


def manifest(values: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of a `study.json` in today's format."""
    renamed = format_3.RENAMED_RECIPES if values["format"] < 4 else {}
    return values | {"format": FORMAT, "lacks_proposals": values["format"] < 3, "renamed_recipes": renamed}


def record(values: dict[str, Any], key: str) -> dict[str, Any]:
    """Returns the content of `trials/<key>.json` in today's format."""
    if "format" not in values:
        values = format_3_records.migrated(values, key)
    return values


def checkpoint(state: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of a checkpoint in today's format."""
    if "format" not in state:
        state = format_3_checkpoints.migrated(state)
    return state


def spec(document: Document) -> Document:
    """Returns a `resolved-spec.yaml` or `tuned.yaml`, or a spec that extends one, so that it asks for the same trials.

    Specs that users wrote stay as they are.
    """
    for origin in document.origins.values():
        header = _HEADER.match(origin.first_line)
        is_old = header[1] is None if header else _is_of_tuned_spec(origin)
        if is_old:
            return format_3_specs.migrated(document, origin.first_line)
        if header and int(header[1]) > FORMAT:
            raise InputError(f"{origin.place}: this spec has format {header[1]}, from a newer cil-bench. Upgrade it.")
    return document


def _is_of_tuned_spec(origin: Origin) -> bool:
    """Tells whether the value is from an output folder's `tuned.yaml`, which had no header before format 4."""
    return bool(_TUNED_SPEC.search(origin.place)) and (origin.folder / "study.json").is_file()
