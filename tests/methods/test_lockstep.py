"""Our training against numbers that other projects' code gave, from the same weights and batches.

The JSON files name each reference. The modules `support/lockstep*.py` make the inputs.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from cil_methods.icicle.compensation import task_offsets
from support import checked, method_table
from support.lockstep import headline_learner, trajectory, whole_trajectory
from support.lockstep_learning import final_accuracy, learning_learner, learning_trajectory
from support.lockstep_perceptron import accuracy_on_last_task, perceptron_learner, perceptron_trajectory
from support.lockstep_resnets import resnet_learner, resnet_trajectory
from support.lockstep_suites import suite_learner, suite_trajectory, write_stream

REFERENCES = json.loads(Path(__file__).with_name("lockstep.json").read_text())
HEADLINE = json.loads(Path(__file__).with_name("lockstep_headline.json").read_text())
SUITES = json.loads(Path(__file__).with_name("lockstep_suites.json").read_text())
LEARNING = json.loads(Path(__file__).with_name("lockstep_learning.json").read_text())
PERCEPTRON = json.loads(Path(__file__).with_name("lockstep_perceptron.json").read_text())
RESNETS = json.loads(Path(__file__).with_name("lockstep_resnets.json").read_text())


@pytest.mark.parametrize("recipe", REFERENCES)
def test_losses_and_weights_follow_the_reference(study, recipe):
    for ours, theirs in zip(trajectory(study, recipe), REFERENCES[recipe]["tasks"], strict=True):
        assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-4)
        assert ours["change"] == pytest.approx(theirs["change"], abs=1e-3 * theirs["change"][0])


def assert_follows(tasks, reference, tolerance):
    for ours, theirs in zip(tasks, reference["tasks"], strict=True):
        assert {name for step in ours["losses"] for name in step} == theirs["losses"].keys()
        assert ours["left"].keys() == theirs["left"].keys()
        for name, losses in theirs["losses"].items():
            own = [step[name] for step in ours["losses"] if name in step]
            assert own == pytest.approx(losses, rel=tolerance, abs=1e-6), name
        for name in ("gradients", "validation"):
            assert ours[name] == pytest.approx(theirs[name], rel=tolerance), name
        for name, outline in theirs["left"].items():
            assert ours["left"][name] == pytest.approx(outline, abs=tolerance * outline[0]), name


@pytest.mark.parametrize("recipe", HEADLINE)
def test_each_loss_gradient_and_all_that_a_task_leaves_follow_the_authors(study, recipe):
    assert_follows(whole_trajectory(headline_learner(study, recipe)), HEADLINE[recipe], 1e-3)


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return write_stream(tmp_path_factory.mktemp("stream"))


@pytest.mark.parametrize("recipe", SUITES)
def test_each_loss_gradient_and_all_that_a_task_leaves_follow_the_other_suites(study, stream, recipe):
    assert_follows(suite_trajectory(suite_learner(study, stream, recipe)), SUITES[recipe], 3e-4)


@pytest.mark.parametrize("recipe", LEARNING)
def test_a_network_with_relus_learns_and_follows_the_reference_in_its_head_too(study, stream, recipe):
    learner = learning_learner(study, stream, recipe)
    # FeTrIL's SVM stops once its loss is within a millionth of the least, and that leaves its scores less exact.
    assert_follows(learning_trajectory(learner), LEARNING[recipe], 3e-3 if recipe == "fetril" else 1e-3)
    # Of nine classes, chance is 0.11. A method that has forgotten all but the last task gets a third.
    assert final_accuracy(learner) > 0.3


@pytest.mark.parametrize("name", PERCEPTRON)
def test_a_perceptron_that_learns_follows_the_code_of_the_split_mnist_table(study, name):
    learner = perceptron_learner(study, name)
    assert_follows(perceptron_trajectory(learner), PERCEPTRON[name], 1e-4)
    assert accuracy_on_last_task(learner) > 0.8


@pytest.mark.parametrize("recipe", RESNETS)
def test_the_papers_own_resnet_and_loss_follow_the_reference(study, recipe):
    assert_follows(resnet_trajectory(resnet_learner(study, recipe)), RESNETS[recipe], 1e-3)


@pytest.mark.parametrize("table", [checked, method_table], ids=["checked", "methods"])
def test_the_manuals_tables_of_recipes_are_current(table):
    assert table.PAGE.read_text() == table.page(), "Run scripts/golden"


@pytest.mark.parametrize(("classes", "bias", "offset"), [(200, 4, 3.15), (100, 0, 0.09)])
def test_the_offset_is_the_one_that_icicles_notebook_searches_for(classes, bias, offset):
    """Its first search gave these offsets on these logits, at our share and in its steps of 0.005."""
    logits = np.random.default_rng(0).normal(size=(2000, classes))
    logits[:, -50:] += bias
    tasks = [range(first, first + 50) for first in range(0, classes, 50)]
    assert task_offsets(torch.tensor(logits), tasks, 0.1)[0] == pytest.approx(offset, abs=0.005)
