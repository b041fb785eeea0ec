"""Turns a spec with a `matrix` into one spec for each setting."""

import itertools
import json
import math
from collections.abc import Iterator
from typing import Any

from cil_bench.errors import suggestion
from cil_bench.spec.document import Document, parse_key

MAX_SETTINGS = 1_000
_SECTIONS = ("dataset", "scenario", "backbone", "train", "options", "methods", "search")


def matrix_variants(document: Document) -> Iterator[tuple[list[str], Document]]:
    """The document once for each combination of its matrix, with labels such as `scenario.tasks=4`."""
    matrix = document.values.get("matrix", {})
    if not isinstance(matrix, dict):
        raise document.error(("matrix",), "must be a mapping, as in {scenario.tasks: [4, 10]}.")
    for axis, values in matrix.items():
        if (section := parse_key(axis)[0]) not in _SECTIONS:
            raise document.error(("matrix", axis), f"a matrix cannot vary this. {suggestion(section, _SECTIONS)}")
        if not isinstance(values, list) or len({_shown(value) for value in values}) < max(len(values), 1):
            raise document.error(("matrix", axis), "must be a list of different values, as in [4, 10].")
    if math.prod(map(len, matrix.values())) > MAX_SETTINGS:
        raise document.error(("matrix",), f"has over {MAX_SETTINGS:,} combinations. Split it into several specs.")
    for values in itertools.product(*matrix.values()):
        variant = document
        for axis, value in zip(matrix, values, strict=True):
            variant = variant.assign(parse_key(axis), value, document.origin(("matrix", axis)))
        labels = [f"{axis}={_shown(value)}" for axis, value in zip(matrix, values, strict=True)]
        yield labels, variant.expanded()


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
