"""A spec's raw values after `extends` and `--set`, each remembering where it was written."""

import copy
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cil_bench.base.errors import InputError
from cil_bench.spec.reading.overriding import superseded
from cil_bench.spec.reading.shipped_specs import spec_file
from cil_bench.spec.reading.yaml_reader import MAX_CHARACTERS, Key, read_yaml, scalar, takes_text

MAX_EXTENDS = 16
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# `backbone: resnet32` is short for `backbone: {name: resnet32}`.
_NAMED_SECTIONS = {"dataset", "backbone", "head"}


@dataclass(frozen=True)
class Origin:
    place: str
    folder: Path
    depth: int = 0
    """How many files deep it lies. What a spec extends is deeper than the spec, and `--set` is at 0."""
    first_line: str = ""
    """The file's. A resolved spec states its format there."""


@dataclass(frozen=True)
class Document:
    values: dict[str, Any]
    origins: dict[Key, Origin]
    protocol: "Document | None" = None
    """The spec that states the published figures, as it stands in its file."""

    def origin(self, key: Key) -> Origin:
        return next(self.origins[key[:n]] for n in range(len(key), -1, -1) if key[:n] in self.origins)

    def describe(self, key: Key, problem: str) -> str:
        return ": ".join(filter(None, [self.origin(key).place, dotted(key), problem]))

    def error(self, key: Key, problem: str) -> InputError:
        return InputError(self.describe(key, problem))

    def path(self, key: Key, text: str) -> Path:
        """A path, relative to the file that states it."""
        return (self.origin(key).folder / os.path.expanduser(text)).resolve()  # noqa: PTH111 (pathlib raises on ~nobody)

    def is_inherited(self, key: Key, before: Key) -> bool:
        """Whether all under `key` comes from a deeper file than the one that last changed something under `before`."""
        return self._shallowest(key) > self._shallowest(before)

    def _shallowest(self, key: Key) -> int:
        below = [origin.depth for at, origin in self.origins.items() if at[: len(key)] == key]
        return min([self.origin(key).depth, *below])

    def without_superseded(self, assignments: Mapping[Key, Any]) -> "Document":
        """Without the values that must not outlive these assignments, which are about to be made."""
        later: dict[str, Any] = {}
        for key, value in assignments.items():
            later = merge(later, nest(key, _long_form(value, key)))
        return replace(self, values=superseded(self.values, later))

    def assign(self, key: Key, value: Any, origin: Origin) -> "Document":
        values = copy.deepcopy(self.values)
        parent: Any = values
        for depth, step in enumerate(key):
            is_entry = isinstance(parent, list) and isinstance(step, int) and step < len(parent)
            if not is_entry and not (isinstance(parent, dict) and isinstance(step, str)):
                raise InputError(f"{origin.place}: {dotted(key[:depth])} has no entry '{step}'. Lists count from 0.")
            if depth == len(key) - 1:
                parent[step] = _long_form(value, key)
                break
            if isinstance(parent, dict) and parent.get(step) is None:
                parent[step] = {}
            parent = parent[step]
        origins = {at: old for at, old in self.origins.items() if at[: len(key)] != key}
        return Document(values, {key[:n]: origin for n in range(len(key))} | origins | {key: origin}, self.protocol)

    def expanded(self) -> "Document":
        """With `${NAME}` filled in, and without null values, which stand for the default."""
        return Document(self._expand(self.values, ()), self.origins, self.protocol)

    def _expand(self, value: Any, key: Key) -> Any:
        if isinstance(value, dict):
            if key[-1:] == ("parts",):
                value = {name: {} if options is None else options for name, options in value.items()}
            return {name: self._expand(item, (*key, name)) for name, item in value.items() if item is not None}
        if isinstance(value, list):
            return [self._expand(item, (*key, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        for name in _VARIABLE.findall(value):
            if not os.environ.get(name):
                raise self.error(
                    key, f"the environment variable {name} is not set. Set it, or use --set {dotted(key)}=…"
                )
        text = _VARIABLE.sub(lambda match: os.environ[match[1]], value)
        return scalar(text, key) if _VARIABLE.fullmatch(value) and not takes_text(key) else text


def nest(key: Sequence[str | int], value: Any) -> Any:
    """`("train", "lr")` and 1 as `{"train": {"lr": 1}}`."""
    for step in reversed(key):
        value = {step: value}
    return value


def dotted(key: Key) -> str:
    return ".".join(map(str, key))


def parse_key(text: str) -> Key:
    steps = text.strip().split(".")
    # The keys of a matrix and of a method's search have dots of their own.
    literal_from = 1 if steps[0] == "matrix" else 3 if steps[0] == "methods" and steps[2:3] == ["search"] else None
    if literal_from and len(steps) > literal_from:
        steps = [*steps[:literal_from], ".".join(steps[literal_from:])]
    return tuple(int(step) if step.isdecimal() else step for step in steps)


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key; anything else is replaced."""
    merged = dict(base)
    for name, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = merge(base[name], value) if both else value
    return merged


def load_document(path: Path, overrides: Sequence[str] = ()) -> Document:
    return overridden(_load_file(spec_file(path.as_posix(), path), (), 1), overrides)


def overridden(document: Document, overrides: Sequence[str]) -> Document:
    assignments = [_read_override(override) for override in overrides]
    # All at once, so that a rate and its optimiser can be set in either order.
    document = document.without_superseded({key: value for key, value, _ in assignments})
    for key, value, origin in assignments:
        if key in (("dataset",), ("dataset", "name")):
            document.values.pop("datasets", None)
        key = ("datasets",) if key == ("dataset",) and isinstance(value, list) else key
        document = document.assign(key, value, origin)
        matrix = document.values.get("matrix")
        if isinstance(matrix, dict) and key[0] != "matrix":
            # The override would otherwise lose to the matrix without a word.
            for axis in [axis for axis in matrix if parse_key(axis)[: len(key)] == key]:
                del matrix[axis]
    return document


def _read_override(override: str) -> tuple[Key, Any, Origin]:
    name, equals, text = override.partition("=")
    origin = Origin(f"--set {override}", Path.cwd())
    key = parse_key(name)
    if not equals or "" in key:
        raise InputError(f"{origin.place}: write KEY=VALUE, as in --set train.epochs=2.")
    return key, read_yaml(text, origin.place, key)[0], origin


def _load_file(path: Path, children: tuple[Path, ...], depth: int) -> Document:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read this spec: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    return parse_document(text, str(path), path.absolute().parent, (*children, path.resolve()), depth)


def parse_document(text: str, source: str, folder: Path, children: tuple[Path, ...] = (), depth: int = 1) -> Document:
    """`folder` is what its paths are relative to, and `children` are the files on the way here."""
    values, lines = read_yaml(text, source)
    if not isinstance(values, dict):
        raise InputError(f"{source}: a spec is a mapping with the keys dataset, scenario and methods.")
    of_file = Origin(source, folder, depth, first_line=text.partition("\n")[0])
    origins = {
        key: replace(of_file, place=f"{source}:{line}") if key and children else of_file for key, line in lines.items()
    }
    if isinstance(values.get("dataset"), list) and "datasets" not in values:
        # Under a key of its own, so that it does not replace what an extended spec says of all data sets.
        values["datasets"] = values.pop("dataset")
        origins = {("datasets", *key[1:]) if key[:1] == ("dataset",) else key: at for key, at in origins.items()}
    document = Document(_long_form(values, ()), origins)
    extends = Document({"extends": document.values.pop("extends", None)}, origins).expanded().values.get("extends")
    states_figures = bool(document.values.get("published"))
    if extends is None:
        return replace(document, protocol=document if states_figures else None)
    if not isinstance(extends, str):
        raise document.error(("extends",), "must be the path of one spec.")
    base_path = spec_file(extends, document.path(("extends",), extends))
    if base_path in children or len(children) > MAX_EXTENDS:
        raise document.error(("extends",), f"these specs extend each other, or are over {MAX_EXTENDS} deep.")
    if not base_path.is_file():
        raise document.error(("extends",), f"there is no file {base_path}. The path is relative to this spec.")
    base = _load_file(base_path, children, depth + 1)
    merged = Document(merge(superseded(base.values, document.values), document.values), base.origins | origins)
    return replace(merged, protocol=merged if states_figures else base.protocol)


def _long_form(value: Any, key: Key) -> Any:
    """Spells out the short forms, so that merging and overriding see one shape."""
    if isinstance(value, dict):
        return {name: _long_form(item, (*key, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_long_form(item, (*key, index)) for index, item in enumerate(value)]
    if isinstance(value, str) and len(key) == 2 and key[0] == "methods":
        return {"use": value}
    is_listed_dataset = (
        key[-2:-1] == ("datasets",) or key[-3:-1] == ("dataset", "of") or key[:1] + key[2:3] == ("datasets", "of")
    )
    if isinstance(value, str) and is_listed_dataset and isinstance(key[-1], int):
        return {"name": value}
    if isinstance(value, str) and key and key[-1] in _NAMED_SECTIONS and key[-2:-1] != ("lr_scale",):
        return {"name": value}
    return value
