"""Combinations that would compute something other than their name are refused before any training."""

import pytest

from cil_bench.base.errors import InputError
from cil_bench.store.spec_files import make_plan
from support.recipes import entry

NEW_WEIGHTS_FOR_EACH_TASK = ["sd_lora", "inflora", "ease", "mos", "dualprompt", "coda_prompt"]


@pytest.mark.parametrize(
    ("recipe", "changes", "complaint"),
    [
        *((recipe, {"use": [recipe, "ewc"]}, "has none to hold") for recipe in NEW_WEIGHTS_FOR_EACH_TASK),
        ("rapf", {"head": {"adapter": False}}, "could train"),
        ("rapf", {"parts": {"cross_entropy": {"label_smoothing": 0.1}}}, "plain cross-entropy"),
        ("eeil", {"use": ["eeil", "bic"]}, "none is balanced"),
        ("memo", {"parts": {"stage_copies": {"stage": "layer3.0.conv1"}}}, "inside a block"),
    ],
)
def test_it_is_refused_with_the_reason(study, recipe, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        make_plan(study.write(methods=[entry(recipe) | changes]).spec)


def test_a_penalty_can_hold_adapters_that_all_tasks_share(study):
    (method,) = make_plan(study.write(methods=[entry("lora") | {"use": ["lora", "ewc"]}]).spec).settings[0].methods
    assert {"low_rank", "fisher_penalty"} <= method.parts.keys()
