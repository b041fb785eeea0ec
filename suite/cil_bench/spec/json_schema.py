"""A JSON Schema of specs, with which editors complete keys, recipes, parts and options."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import models_json_schema

from cil_bench.plugin import Options
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.schema import DATASETS, Backbone, Spec
from cil_bench.spec.training import Train

Schema = dict[str, Any]
_TEXT: Schema = {"type": "string"}


def spec_schema(catalogue: Catalogue) -> str:
    """It requires no key and admits unknown names, since `extends` and plug-ins may supply them."""
    components = catalogue.heads | catalogue.parts
    models = [Spec, Train, Backbone, *components.values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    definitions = schema["$defs"]
    for definition in definitions.values():
        definition.pop("required", None)

    def options_of(kinds: Mapping[str, type[Options]]) -> Schema:
        known = {name: {"anyOf": [references[kind, "validation"], {"type": "null"}]} for name, kind in kinds.items()}
        return {"type": "object", "properties": known}

    recipe = _suggested({name: catalogue.recipe(name).summary for name in catalogue.recipes})
    part, head = (_suggested({n: summary(kind) for n, kind in of.items()}) for of in (catalogue.parts, catalogue.heads))
    dataset = _suggested(dict.fromkeys([*DATASETS, *catalogue.datasets], ""))
    head_options = {
        k: v for kind in catalogue.heads.values() for k, v in definitions[kind.__name__]["properties"].items()
    }
    shared = {"train": _defined("Train"), "backbone": {"anyOf": [_TEXT, _defined("Backbone")]}}
    definitions["Dataset"]["properties"]["name"] = dataset
    datasets = {"type": "array", "items": {"anyOf": [dataset, _defined("Dataset")]}}
    definitions["Dataset"]["properties"]["of"] = datasets
    definitions["Augment"]["properties"]["resized_crop"]["anyOf"].append({"type": "boolean"})
    # Unquoted class names such as 001 are numbers to an editor.
    definitions["Scenario"]["properties"]["order"]["anyOf"].append({"type": "array"})
    definitions["Search"]["properties"]["asha"]["anyOf"].append({"type": "boolean"})
    definitions["MethodEntry"]["properties"] |= shared | {
        "use": {"anyOf": [recipe, {"type": "array", "items": recipe}]},
        "head": {"anyOf": [head, {"type": "object", "properties": {"name": head, **head_options}}]},
        "parts": options_of(catalogue.parts),
        "without": {"type": "array", "items": part},
    }
    definitions["RecipeSettings"]["properties"] |= {"train": _defined("Train"), "options": options_of(components)}
    top = definitions.pop("Spec")
    top["properties"] |= shared | {
        "extends": _TEXT,
        "dataset": {"anyOf": [dataset, _defined("Dataset"), datasets]},
        "datasets": datasets,
        "methods": {"type": "array", "items": {"anyOf": [recipe, _defined("MethodEntry")]}},
        "options": options_of(components),
    }
    whole = {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "$defs": definitions}
    return json.dumps(_nullable(whole), indent=1, ensure_ascii=False) + "\n"


def summary(kind: type[Options]) -> str:
    return (kind.__doc__ or "").strip().partition("\n")[0]


def _defined(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _suggested(names: Mapping[str, str]) -> Schema:
    return {"anyOf": [*({"const": name, "description": text} for name, text in names.items()), _TEXT]}


def _nullable(schema: Any) -> Any:
    """`null` restores any key's default. Titles only repeat the keys."""
    if isinstance(schema, list):
        return list(map(_nullable, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {key: _nullable(value) for key, value in schema.items() if key != "title"}
    return kept | {"type": [kept["type"], "null"]} if isinstance(kept.get("type"), str) else kept
