"""The GPU's path, without one."""

import os

import pytest
import torch

from cil_bench.commands.check.stand_in import DEVICE, DeviceError, StandIn
from support.devices import ALLOWED, REFUSED, on, pin_calls, pinned_calls, trials_on_the_stand_in
from support.recipes import RECIPES, entry
from support.studies import cli

METHODS = {recipe: entry(recipe) for recipe in RECIPES} | {
    "icicle_plus+drift_fusion": {"use": ["icicle_plus", "drift_fusion"]}
}


def small_spec(method):
    scenario = {"tasks": 2, "classes": 4}
    checkpoints = {"every_seconds": 0}
    return {"methods": [METHODS[method]], "scenario": scenario, "checkpoints": checkpoints, "train": {"batch_size": 6}}


@pytest.mark.parametrize("fault", REFUSED)
def test_it_refuses_what_cuda_refuses(fault):
    with StandIn(), pytest.raises(DeviceError):
        REFUSED[fault](DEVICE)


@pytest.mark.parametrize("usage", ALLOWED)
def test_it_allows_what_cuda_allows(usage):
    with StandIn():
        ALLOWED[usage](DEVICE)
        assert (on(DEVICE, 1).device, on("cpu", 1).device.type) == (DEVICE, "cpu")


def test_it_notes_each_wait_with_its_place():
    with StandIn() as stand_in:
        values = torch.ones(3).to(DEVICE, non_blocking=True) * 2
        assert (stand_in.calls, stand_in.waits) == (1, [])
        assert values[values > 0].sum().item() == values.cpu().sum()
    assert [wait.split()[0] for wait in stand_in.waits] == ["indexing", "item", "a"]
    assert all(__file__ in wait for wait in stand_in.waits)


@pytest.mark.parametrize("method", METHODS)
def test_every_recipe_trains_resumes_and_scores_there_as_on_the_cpu_and_no_step_waits(study, twin, method):
    spec = small_spec(method)
    (expected,) = twin.write(**spec).train().records().values()
    with trials_on_the_stand_in() as costs:
        study.write(**spec).train(until=(2, 1) if expected.steps[1].losses else (2, 0)).train()
    assert [step.device for record in study.records().values() for step in record.steps] == ["stand-in"] * 2
    assert study.numbers() == twin.numbers()
    waits = [wait for _, waits in costs for wait in waits]
    # GEM solves its small quadratic programme on the CPU, and so must wait for the gradients.
    assert [wait for wait in waits if "rehearsal/gem.py" not in wait] == []
    calls = max((calls for calls, _ in costs), default=0)
    if os.environ.get("PIN_STEP_CALLS"):
        pin_calls(method, calls)
    # Versions of torch differ a little in their own calls.
    assert calls <= 1.15 * pinned_calls().get(method, calls), "If it is meant, run scripts/golden"


def test_what_was_trained_there_is_explained_as_if_it_had_been_on_the_cpu(study, twin, pictures):
    with trials_on_the_stand_in():
        study.write(methods=["icicle_plus"]).train()
    twin.write(methods=["icicle_plus"]).train()
    image, picture = pictures / "test" / "a" / "0.png", study.folder / "why.png"
    assert cli("explain", study.out, image, "--out", picture) == cli("explain", twin.out, image, "--out", picture)
