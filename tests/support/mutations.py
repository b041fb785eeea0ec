"""Drops each recipe's parts and changes each option in turn, and prints the changes that the golden test would miss.

Run `PYTHONPATH=tests python -m support.mutations [RECIPE …]`. All recipes take about ten minutes.
A change that is printed needs another test: a step-for-step one, or a case in `methods/test_options_act.py`.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Literal, get_args, get_origin

import torch

from cil_bench.base.errors import InputError
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.reading.document import merge
from cil_bench.store.spec_files import make_plan
from support import golden
from support.recipes import RECIPES, entry
from support.studies import QUICK_OPTIONS, Study, write_images


def other_value(field, value):
    """The option switched off where it can be, and else changed. None if it is no switch, choice or number."""
    if get_origin(field.annotation) is Literal:
        return next(choice for choice in get_args(field.annotation) if choice != value)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return 1 if value > 1 else 2
    if isinstance(value, float):
        return value / 20 if value else 0.3
    return None


def planned(study, method):
    return make_plan(study.write(methods=[method]).spec).settings[0].methods[0]


def differs(folder, study, recipe, method):
    """Whether the method's values differ from those pinned for the recipe."""
    options = {name: QUICK_OPTIONS[name] for name in planned(study, method).components if name in QUICK_OPTIONS}
    try:
        found = golden.measure(folder, {recipe: method}, options)[recipe]
    except AssertionError:
        # The trial failed, and so would its test.
        return True
    return any(golden.differences(found, golden.pinned_values()[recipe]))


def mutants(study, recipe):
    """Yields what is changed and the changed entry, for each change that a spec may make."""
    original = entry(recipe)
    method = planned(study, original)
    changes = {f"without {name}": {"without": [name]} for name in method.parts}
    for name, options in method.components.items():
        for option, field in type(options).model_fields.items():
            other = other_value(field, getattr(options, option))
            if other is not None and not field.exclude:
                section = {"head": {option: other}} if options is method.head else {"parts": {name: {option: other}}}
                changes[f"{name}.{option}"] = section
    for what, change in changes.items():
        try:
            planned(study, merge(original, change))
        except InputError:
            continue
        yield what, merge(original, change)


def missed_changes(folder, recipes):
    """A recipe's parts and the options that it states must show in that recipe. Other options may show in any."""
    study = Study(folder / "study", write_images(folder / "images"))
    caught, missed = set(), set()
    for recipe in recipes:
        assert not differs(folder / recipe, study, recipe, entry(recipe)), f"{recipe} differs without a change."
        for number, (what, mutant) in enumerate(mutants(study, recipe)):
            part, _, option = what.partition(".")
            is_own_choice = option in Catalogue.installed().recipe(recipe).parts.get(part, {})
            label = f"{recipe} {what}" if not option or is_own_choice else what
            if label in caught:
                continue
            is_caught = differs(folder / f"{recipe}-{number}", study, recipe, mutant)
            (caught if is_caught else missed).add(label)
    return len(caught), sorted(missed - caught)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CIL_BENCH_CACHE"] = scratch
        count, missed = missed_changes(Path(scratch), sys.argv[1:] or RECIPES)
    print(f"The golden test catches {count} changes, and misses {len(missed)}:", *missed, sep="\n")
