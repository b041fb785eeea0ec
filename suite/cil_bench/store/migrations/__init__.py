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
from cil_bench.spec.reading.document import Document
from cil_bench.store.migrations import format_3_checkpoints, format_3_records, format_3_specs

FORMAT = 4

# The first line of a resolved-spec.yaml. Format 3 was the first to write that file, and did not state its number.
_RESOLVED_SPEC = re.compile(r"# Written by cil-bench [^\s,]+(?: in format (\d+))?, with ")


def manifest(values: dict[str, Any]) -> dict[str, Any]:
    """The content of a `study.json`."""
    return values | {"format": FORMAT, "lacks_proposals": values["format"] < 3}


def record(values: dict[str, Any], key: str) -> dict[str, Any]:
    """The content of `trials/<key>.json`."""
    if "format" not in values:
        values = format_3_records.migrated(values, key)
    return values


def checkpoint(state: dict[str, Any]) -> dict[str, Any]:
    if "format" not in state:
        state = format_3_checkpoints.migrated(state)
    return state


def spec(document: Document) -> Document:
    """A `resolved-spec.yaml`, or a spec that extends one, so that it still asks for the same trials.

    Specs that users wrote stay as they are.
    """
    for origin in document.origins.values():
        header = _RESOLVED_SPEC.match(origin.first_line)
        if header and header[1] is None:
            return format_3_specs.migrated(document, origin.first_line)
        if header and int(header[1]) > FORMAT:
            raise InputError(f"{origin.place}: this spec has format {header[1]}, from a newer cil-bench. Upgrade it.")
    return document
