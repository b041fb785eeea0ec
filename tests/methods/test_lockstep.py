"""Our training against numbers that other projects' code gave, from the same weights and batches.

The two JSON files name each reference. `support/lockstep.py` makes the inputs.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from cil_methods.icicle.compensation import task_offsets
from support.lockstep import headline_learner, trajectory, whole_trajectory

REFERENCES = json.loads(Path(__file__).with_name("lockstep.json").read_text())
HEADLINE = json.loads(Path(__file__).with_name("lockstep_headline.json").read_text())


@pytest.mark.parametrize("recipe", REFERENCES)
def test_losses_and_weights_follow_the_reference(study, recipe):
    for ours, theirs in zip(trajectory(study, recipe), REFERENCES[recipe]["tasks"], strict=True):
        assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-4)
        assert ours["change"] == pytest.approx(theirs["change"], abs=1e-3 * theirs["change"][0])


@pytest.mark.parametrize("recipe", HEADLINE)
def test_each_loss_gradient_and_all_that_a_task_leaves_follow_the_authors(study, recipe):
    for ours, theirs in zip(whole_trajectory(headline_learner(study, recipe)), HEADLINE[recipe]["tasks"], strict=True):
        assert ours["losses"][0].keys() == theirs["losses"].keys() and ours["left"].keys() == theirs["left"].keys()
        for name, losses in theirs["losses"].items():
            assert [step[name] for step in ours["losses"]] == pytest.approx(losses, rel=1e-3), name
        for name in ("gradients", "validation"):
            assert ours[name] == pytest.approx(theirs[name], rel=1e-3), name
        for name, outline in theirs["left"].items():
            assert ours["left"][name] == pytest.approx(outline, abs=1e-3 * outline[0]), name


def test_the_offset_is_the_one_that_icicles_notebook_searches_for():
    """Its first search gave 3.15 on these logits, at our share and in its steps of 0.005."""
    logits = np.random.default_rng(0).normal(size=(2000, 200))
    logits[:, 150:] += 4
    tasks = [range(first, first + 50) for first in range(0, 200, 50)]
    assert task_offsets(torch.tensor(logits), tasks, 0.1)[0] == pytest.approx(3.15, abs=0.005)
