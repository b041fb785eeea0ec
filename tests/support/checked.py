"""Writes docs/checked.md from the references' numbers and `methods/checks.yaml`."""

import json
from pathlib import Path

import yaml

from support.recipes import RECIPES

TESTS = Path(__file__).parents[1]
PAGE = TESTS.parent / "docs" / "checked.md"
HEAD = """\
# What each recipe was checked against

<!-- Written by scripts/golden from tests/methods/checks.yaml and lockstep*.json. -->

A recipe with a gap ran beside another project's code for three tasks, from the same weights, batches and random draws,
on a small network without augmentation. Theirs ran in float64 and ours in float32, and the gap is the worst relative
one. The tests keep their numbers and hold ours to them. Where their code was changed for the run, the table says how.

The two agree in the loss and the gradient's length at every step, and after each task in the weights, the test scores
and what is stored. For `agem`, `si` and `lora` it is the cross-entropy and the weights alone. Some of the networks have
no ReLU and stay at chance, so that rounding cannot tip the two runs apart.

| Recipe | Checked against | Gap | Where we differ on purpose |
|---|---|--:|---|
"""


def references():
    files = sorted((TESTS / "methods").glob("lockstep*.json"))
    return {recipe: values for file in files for recipe, values in json.loads(file.read_text()).items()}


def checks():
    """For each recipe: what it was checked against, the gap of a step-for-step run, and where it differs."""
    ran, stated = references(), yaml.safe_load((TESTS / "methods" / "checks.yaml").read_text())
    found = {}
    for name in sorted(RECIPES):
        check = stated.get(name, {})
        against = ran[name]["reference"] if name in ran else check.get("evidence", "Nothing outside the project")
        gap = f"{ran[name]['gap']:.0e}".replace("e-0", "e-") if name in ran else ""
        found[name] = (against, gap, check.get("differs", ""))
    return found


def page():
    return HEAD + "".join(f"| `{name}` | {' | '.join(cells)} |\n" for name, cells in checks().items())


if __name__ == "__main__":
    PAGE.write_text(page())
