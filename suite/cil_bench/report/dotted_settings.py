"""A method's resolved settings under dotted names, so that those of rows, recipes and specs can be compared."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.schema import Memory
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Values


def of_trial(trial: Trial) -> Values:
    components = {component.name: component.options for component in (trial.head, *trial.parts)}
    return _settings(components, trial.train, trial.backbone, trial.memory)


def of_method(method: Method) -> Values:
    components = {name: options.model_dump() for name, options in method.components.items()}
    return _settings(components, method.train, method.backbone, method.memory)


def defaults(components: Iterable[str], catalogue: Catalogue) -> Values:
    """Of the options of these heads and parts, as far as they are installed."""
    known = catalogue.heads | catalogue.parts
    fields = {name: known[name].model_fields.items() for name in components if name in known}
    return dict(
        _flat(
            {name: {k: f.default for k, f in of if f.default is not PydanticUndefined} for name, of in fields.items()},
            "",
        )
    )


def shown(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _settings(components: Mapping[str, Any], train: BaseModel, backbone: BaseModel, memory: Memory | None) -> Values:
    """The head comes first among `components`."""
    head, *parts = components
    # A record knows a weights file by its content, and not by its path.
    sections: Values = {"train": train, "backbone": {key: value for key, value in backbone if key != "weights"}}
    if memory:
        sections["memory"] = memory
    return {"head": head, "parts": parts} | dict(_flat({**components, **sections}, ""))


def _flat(values: Mapping[str, Any] | BaseModel, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in dict(values).items():
        if isinstance(value, Mapping | BaseModel):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.loads(json.dumps(value, default=dict)) if isinstance(value, list) else value
