"""The public API changes only on purpose: names, arguments, flags, spec keys and their defaults.

`support/public_api.txt` lists it, and running this file rewrites the list. A line that leaves it needs its upgrade step
in `CHANGELOG.md`.
"""

import inspect
import json
from pathlib import Path

import typer

import cil_bench
import cil_bench.api
import cil_bench.plugin
from cil_bench.cli import app
from cil_bench.report.csv_tables import ACCURACY_COLUMNS, CLASS_COLUMNS, DRIFT_COLUMNS, RESULT_COLUMNS, SEARCH_COLUMNS
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.reading.shipped_specs import shipped_specs
from cil_bench.spec.schema import DATASETS, Recipe, Spec

LISTED = Path(__file__).parent / "support" / "public_api.txt"


def callable_lines(name, function):
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        if parameter.name != "self":
            yield f"{name} {place} {parameter.name}"


def python_lines():
    for module in (cil_bench, cil_bench.api, cil_bench.plugin):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from callable_lines(path, value) if inspect.isfunction(value) else [path]
            ours = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith("cil_bench")]
            for kind in ours:
                for member in {*vars(kind), *inspect.get_annotations(kind)}:
                    found = vars(kind).get(member)
                    if not member.startswith(("_", "model_")):
                        line = f"{path}.{member}"
                        yield from callable_lines(line, found) if inspect.isfunction(found) else [line]


def option_lines(prefix, model):
    schema = model.model_json_schema()
    for name, section in {"": schema, **schema.get("$defs", {})}.items():
        for key, field in section.get("properties", {}).items():
            default = field.get("default", {})
            yield f"{prefix} {name + '.' * bool(name)}{key}" + f" = {json.dumps(default)}" * (
                not isinstance(default, dict)
            )


def offered():
    catalogue = Catalogue.installed()
    lines = {*python_lines(), *option_lines("spec", Spec), *option_lines("recipe key", Recipe)}
    for name, command in typer.main.get_command(app).commands.items():
        lines |= {f"command {name}", *(f"command {name} {flag}" for p in command.params for flag in p.opts)}
    for name, options in (catalogue.heads | catalogue.parts).items():
        lines |= {f"component {name}", *option_lines(f"component {name}", options)}
    names = {
        "recipe": catalogue.recipes,
        "dataset": DATASETS,
        "shipped spec": shipped_specs(),
        "results.csv": RESULT_COLUMNS,
        "accuracy.csv": ACCURACY_COLUMNS,
        "classes.csv": CLASS_COLUMNS,
        "drift.csv": DRIFT_COLUMNS,
        "search.csv": SEARCH_COLUMNS,
    }
    return lines | {f"{kind} {name}" for kind, of_kind in names.items() for name in of_kind}


def test_the_public_api_is_the_listed_one():
    assert offered() == set(LISTED.read_text().splitlines()), "If it is meant, run tests/test_public_api.py"


if __name__ == "__main__":
    LISTED.write_text("".join(f"{line}\n" for line in sorted(offered())))
