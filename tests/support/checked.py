"""Writes docs/checked.md from the recipes, the references' numbers and `methods/checks.yaml`."""

import json
from pathlib import Path

import yaml

from cil_bench.spec.catalogue import Catalogue

TESTS = Path(__file__).parents[1]
PAGE = TESTS.parent / "docs" / "checked.md"
HEAD = """\
# What each recipe was checked against

<!-- Written by scripts/golden from tests/methods/checks.yaml and lockstep*.json. -->

A recipe with a gap ran beside another project's code for three tasks, from the same weights, batches and random draws,
on a small network without augmentation. Theirs ran in float64 and ours in float32, and the gap is the worst
relative one. The tests keep their numbers and hold ours to them.

The two agree in each named loss and the gradient's length at every step, and after each task in the weights, the test
scores and the stored images or statistics. For `agem`, `si` and `lora` it is the cross-entropy and the weights alone.
For `mas`, `gem`, `dpcr`, `icarl` and `gdumb` it is the summed loss, and the networks have ReLUs. The first three run
on a perceptron that learns the digits. On it, `ewc`, `si` and the part `weight_anchor` follow the same reference.
A calculation of the tests' own is a weaker check, as it shares our reading of the paper.

| Recipe | Checked against | Gap | Where we differ on purpose | Stores |
|---|---|--:|---|---|
"""


def references():
    files = sorted((TESTS / "methods").glob("lockstep*.json"))
    return {recipe: values for file in files for recipe, values in json.loads(file.read_text()).items()}


def page():
    catalogue, ran = Catalogue.installed(), references()
    checks, rows = yaml.safe_load((TESTS / "methods" / "checks.yaml").read_text()), []
    for name in sorted(catalogue.recipes):
        check = checks.get(name, {})
        against = ran[name]["reference"] if name in ran else check.get("evidence", "Nothing outside the project")
        gap = f"{ran[name]['gap']:.0e}".replace("e-0", "e-") if name in ran else ""
        rows.append([f"`{name}`", against, gap, check.get("differs", ""), catalogue.recipe(name).stores or ""])
    return HEAD + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    PAGE.write_text(page())
