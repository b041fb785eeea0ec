"""`cil-bench list`: prints what can go in a spec, with its options and their defaults."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from rich.console import Console
from rich.table import Table

from cil_bench.base.errors import InputError, suggestion
from cil_bench.plugin import Options
from cil_bench.spec.built_in_backbones import BUILT_IN_BACKBONES
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.json_schema import summary
from cil_bench.spec.reading.shipped_specs import shipped_specs
from cil_bench.spec.schema import DATASETS
from cil_bench.spec.training import Train

# A thing's name, and its description.
Line = tuple[str, str]


def print_listing(catalogue: Catalogue, wanted: str | None, console: Console) -> None:
    """Prints a table for each kind of thing. `wanted` narrows them to one kind, or to the things of one name."""
    kinds: dict[str, list[Line]] = {
        "recipes": list(_recipes(catalogue)),
        "heads": list(_components(catalogue.heads)),
        "parts": list(_components(catalogue.parts)),
        "train": [("train", _options(Train))],
        "metrics": [(name, metric.definition) for name, metric in catalogue.metric_descriptions.items()],
        "datasets": [*DATASETS.items(), *((name, "From a plug-in.") for name in catalogue.datasets)],
        "backbones": [
            (", ".join(BUILT_IN_BACKBONES), "For small images."),
            ("any timm name", "As in resnet18.a1_in1k."),
        ],
        "specs": [("by name", ", ".join(shipped_specs()))],
    }
    if wanted:
        kinds = _narrowed(kinds, wanted)
    for kind, lines in kinds.items():
        table = Table(kind.capitalize(), "", box=None, pad_edge=False)
        for line in lines:
            table.add_row(*line)
        console.print(table, "")


def _narrowed(kinds: dict[str, list[Line]], wanted: str) -> dict[str, list[Line]]:
    """Returns only the lines whose kind or name is `wanted`, and refuses a word that matches none."""
    word = wanted.lower().replace("-", "_")
    narrowed = {}
    known = list(kinds)
    for kind, lines in kinds.items():
        known += [name for name, _ in lines]
        matching = [(name, description) for name, description in lines if word in (kind, name)]
        if matching:
            narrowed[kind] = matching
    if not narrowed:
        raise InputError(f"there is nothing named '{wanted}'. {suggestion(wanted, known)}")
    return narrowed


def _recipes(catalogue: Catalogue) -> Iterator[Line]:
    """Yields a line for each recipe, with its summary, its head, its parts and its default search."""
    for name in catalogue.recipes:
        recipe = catalogue.recipe(name)
        marks = ""
        if recipe.ours:
            marks += "Ours. "
        if recipe.reconstruction:
            marks += "A reconstruction. "
        components = []
        if "name" in recipe.head:
            components.append(f"head: {recipe.head['name']}")
        for part, options in recipe.parts.items():
            components.append(f"{part} {json.dumps(options)}" if options else part)
        search = f"searches {', '.join(recipe.search)}" if recipe.search else ""
        yield name, _description([marks + recipe.summary, ", ".join(components), search])


def _components(components: Mapping[str, type[Options]]) -> Iterator[Line]:
    """Yields a line for each head or part, with its summary and its options."""
    for name, component in sorted(components.items()):
        yield name, _description([summary(component), _options(component)])


def _options(model: type[BaseModel]) -> str:
    """Returns the model's options with their defaults, as in `weight: 1.0, temperature: 2.0`."""
    return ", ".join(f"{name}: {_default(field)}" for name, field in model.model_fields.items())


def _default(field: FieldInfo) -> str:
    """Returns an option's default as it is shown. If the option is a choice, the other values follow it."""
    if field.is_required():
        return "required"
    if isinstance(field.default, BaseModel):
        return "{" + _options(type(field.default)) + "}"
    default = json.dumps(field.get_default(call_default_factory=True), default=str).strip('"')
    if get_origin(field.annotation) is Literal:
        others = [str(choice) for choice in get_args(field.annotation) if choice != field.default]
        if others:
            return f"{default} (or {', '.join(others)})"
    return default


def _description(texts: Iterable[str]) -> str:
    """Puts each text that is not empty on a line of its own, and indents all but the first."""
    return "\n  ".join(text for text in texts if text)
