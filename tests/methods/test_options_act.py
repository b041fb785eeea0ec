"""Options whose effect is too small for the golden and step-for-step tests, or shows only in another form of a part.

`support/mutations.py` finds them. Here two runs share a machine and their random draws, so any difference counts.
"""

import pytest
import torch

from cil_bench.spec.reading.document import merge
from support.learners import learn_task, new_learner
from support.lockstep_learning import scores_and_labels
from support.recipes import entry


def part(name, **options):
    return {"parts": {name: options}}


AUTOENCODERS = part("learned_drift", form="vae")
CASES = [
    ("mos", part("adapter_retrieval", rounds=1), part("head_retraining", epochs=1)),
    ("bic", part("bias_correction", held_out=0.6), {"memory": {"per_class": 4}}),
    ("efc", part("class_gaussians", views="plain"), {}),
    # These two matter only where the head trains on the means during a task.
    ("pass", part("matrix_drift", stage_epochs=9), {"parts": {"matrix_drift": {}, "feature_matrix_penalty": {}}}),
    ("pass", part("linear_drift", stage_epochs=9), part("linear_drift")),
    ("dpcr", part("reconstructed_ridge", shift_ridge=1), {}),
    ("mas", part("sensitivity_penalty", outputs="mean"), {}),
    ("lwm", part("attention_distillation", layer="add_on"), {"head": "protopnet", "without": ["projection"]}),
    ("ridge", part("random_ridge", precision="float32"), {}),
    ("patch_mean", {"head": {"region_share": 1}}, {}),
    ("patch_mean", part("patch_pursuit", candidate_share=1), {}),
    ("feature_drift", part("learned_drift", tolerance=0.9), part("learned_drift", patience=1)),
    ("feature_drift", part("learned_drift", info_weight=5), AUTOENCODERS),
    ("feature_drift", part("learned_drift", kl_weight=1), AUTOENCODERS),
    ("feature_drift", part("learned_drift", reconstruction_weight=1), AUTOENCODERS),
    ("feature_drift", part("learned_drift", latent_draws=2), AUTOENCODERS),
]


def scores_after_two_tasks(study, method):
    learner = new_learner(study, method, dataset={"image_size": 16})
    learn_task(learner)
    learn_task(learner)
    return scores_and_labels(learner, 2)[0]


def test_two_runs_of_one_method_are_equal(study):
    method = merge(entry("feature_drift"), AUTOENCODERS)
    assert torch.equal(scores_after_two_tasks(study, method), scores_after_two_tasks(study, method))


@pytest.mark.parametrize(("recipe", "change", "form"), CASES, ids=lambda value: value if isinstance(value, str) else "")
def test_an_option_changes_the_scores(study, recipe, change, form):
    method = merge(entry(recipe), form)
    assert not torch.equal(scores_after_two_tasks(study, method), scores_after_two_tasks(study, merge(method, change)))
