"""What `cil-bench list` prints."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from rich.console import Console
from rich.table import Table

from cil_bench.base.errors import InputError, suggestion
from cil_bench.plugin import Options
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.json_schema import summary
from cil_bench.spec.schema import CIFAR_RESNETS, DATASETS
from cil_bench.spec.shipped import shipped_specs
from cil_bench.spec.training import Train

Line = tuple[str, str]


def print_listing(catalogue: Catalogue, wanted: str | None, console: Console) -> None:
    """Everything, or one kind of thing, or the things of one name."""
    kinds: dict[str, list[Line]] = {
        "recipes": list(_recipes(catalogue)),
        "heads": list(_components(catalogue.heads)),
        "parts": list(_components(catalogue.parts)),
        "train": [("train", _options(Train))],
        "datasets": [*DATASETS.items(), *((name, "From a plug-in.") for name in catalogue.datasets)],
        "backbones": [(", ".join(CIFAR_RESNETS), "For small images."), ("any timm name", "As in resnet18.a1_in1k.")],
        "specs": [("by name", ", ".join(shipped_specs()))],
    }
    if wanted:
        plain = wanted.lower().replace("-", "_")
        named = {kind: [line for line in lines if plain in (kind, line[0])] for kind, lines in kinds.items()}
        if not any(named.values()):
            known = [*kinds, *(name for lines in kinds.values() for name, _ in lines)]
            raise InputError(f"there is nothing named '{wanted}'. {suggestion(wanted, known)}")
        kinds = {kind: lines for kind, lines in named.items() if lines}
    for kind, lines in kinds.items():
        table = Table(kind.capitalize(), "", box=None, pad_edge=False)
        for line in lines:
            table.add_row(*line)
        console.print(table, "")


def _recipes(catalogue: Catalogue) -> Iterator[Line]:
    for name in catalogue.recipes:
        recipe = catalogue.recipe(name)
        marks = "Ours. " * recipe.ours + "A reconstruction. " * recipe.reconstruction
        makeup = [f"head: {recipe.head['name']}"] if "name" in recipe.head else []
        makeup += [f"{part} {json.dumps(options)}" if options else part for part, options in recipe.parts.items()]
        yield name, _lines([marks + recipe.summary, ", ".join(makeup)])


def _components(kinds: Mapping[str, type[Options]]) -> Iterator[Line]:
    return ((name, _lines([summary(kind), _options(kind)])) for name, kind in sorted(kinds.items()))


def _options(model: type[BaseModel]) -> str:
    shown = []
    for name, field in model.model_fields.items():
        if field.is_required():
            shown.append(f"{name}: required")
        elif isinstance(field.default, BaseModel):
            shown.append(f"{name}: {{{_options(type(field.default))}}}")
        else:
            others = [
                c for c in get_args(field.annotation) if c != field.default and get_origin(field.annotation) is Literal
            ]
            default = json.dumps(field.get_default(call_default_factory=True), default=str).strip('"')
            shown.append(f"{name}: {default}" + f" (or {', '.join(map(str, others))})" * bool(others))
    return ", ".join(shown)


def _lines(texts: Iterable[str]) -> str:
    return "\n  ".join(filter(None, texts))
