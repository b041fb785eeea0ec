"""Builds a JSON Schema of specs, with which editors complete keys, recipes, parts and options."""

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
    """Returns the schema as JSON text.

    It starts from pydantic's schema of the models, and adds the short forms and the names in the catalogue. It requires
    no key and admits unknown names, since `extends` and plug-ins may supply them.
    """
    components = catalogue.heads | catalogue.parts
    models = [Spec, Train, Backbone, *components.values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    definitions = schema["$defs"]
    for definition in definitions.values():
        definition.pop("required", None)

    def keys_of(model: str) -> Schema:
        return definitions[model]["properties"]

    def options_by_name(kinds: Mapping[str, type[Options]]) -> Schema:
        options = {name: _any_of(references[kind, "validation"], {"type": "null"}) for name, kind in kinds.items()}
        return {"type": "object", "properties": options}

    recipe_name = _suggested({name: catalogue.recipe(name).summary for name in catalogue.recipes})
    part_name = _suggested({name: summary(kind) for name, kind in catalogue.parts.items()})
    head_name = _suggested({name: summary(kind) for name, kind in catalogue.heads.items()})
    dataset_name = _suggested(dict.fromkeys([*DATASETS, *catalogue.datasets], ""))
    datasets = _list_of(_any_of(dataset_name, _defined("Dataset")))
    keys_of_any_head = {"name": head_name}
    for head in catalogue.heads.values():
        keys_of_any_head |= keys_of(head.__name__)
    train_and_backbone = {"train": _defined("Train"), "backbone": _any_of(_TEXT, _defined("Backbone"))}

    keys_of("Dataset").update(name=dataset_name, of=datasets)
    keys_of("Augment")["resized_crop"]["anyOf"].append({"type": "boolean"})
    keys_of("Search")["asha"]["anyOf"].append({"type": "boolean"})
    # Unquoted class names such as 001 are numbers to an editor.
    keys_of("Scenario")["order"]["anyOf"].append({"type": "array"})
    keys_of("RecipeSettings").update(train=_defined("Train"), options=options_by_name(components))
    keys_of("MethodEntry").update(
        train_and_backbone,
        use=_any_of(recipe_name, _list_of(recipe_name)),
        head=_any_of(head_name, {"type": "object", "properties": keys_of_any_head}),
        parts=options_by_name(catalogue.parts),
        without=_list_of(part_name),
    )
    keys_of("Spec").update(
        train_and_backbone,
        extends=_TEXT,
        dataset=_any_of(dataset_name, _defined("Dataset"), datasets),
        datasets=datasets,
        methods=_list_of(_any_of(recipe_name, _defined("MethodEntry"))),
        options=options_by_name(components),
    )

    top_level = definitions.pop("Spec")
    whole = {"$schema": "https://json-schema.org/draft/2020-12/schema", **top_level, "$defs": definitions}
    return json.dumps(_nullable_and_untitled(whole), indent=1, ensure_ascii=False) + "\n"


def summary(kind: type[Options]) -> str:
    """Returns the first line of a head's or part's docstring."""
    docstring = kind.__doc__ or ""
    first_line, _, _ = docstring.strip().partition("\n")
    return first_line


def _defined(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _any_of(*alternatives: Schema) -> Schema:
    return {"anyOf": list(alternatives)}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _suggested(descriptions: Mapping[str, str]) -> Schema:
    """Returns a schema that takes any text, and for which an editor offers these names."""
    names = [{"const": name, "description": text} for name, text in descriptions.items()]
    return _any_of(*names, _TEXT)


def _nullable_and_untitled(schema: Any) -> Any:
    """Lets every value be `null`, which restores a key's default, and drops the titles, which only repeat the keys."""
    if isinstance(schema, list):
        return [_nullable_and_untitled(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: _nullable_and_untitled(value) for key, value in schema.items() if key != "title"}
    if isinstance(kept.get("type"), str):
        kept["type"] = [kept["type"], "null"]
    return kept
