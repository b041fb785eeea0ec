"""Tasks of one class, and of hardly any images."""

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.linear_model import Ridge

from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from cil_methods.frozen import ranpac
from support.learners import learn_task, new_learner
from support.studies import cli

FITTED = ["ncm", "fetril", "fecam", "ranpac", "ridge", "ldc", "icarl"]


def colours(root, counts):
    """Classes that any rule can tell apart."""
    random = np.random.default_rng(0)
    for label, count in enumerate(counts):
        colour = np.array([label & 1, label >> 1 & 1, label >> 2]) * 120 + 50
        for split, images in (("train", count), ("test", 5)):
            (folder := root / split / str(label)).mkdir(parents=True)
            for number in range(images):
                pixels = (colour + random.integers(20, size=(8, 8, 3))).astype("uint8")
                Image.fromarray(pixels).save(folder / f"{number}.png")
    return {"root": str(root), "validation": 0}


def right(step, task):
    return sum(step.tasks[task].correct) / sum(step.tasks[task].images)


@pytest.mark.parametrize("counts", [[12] * 4 + [1] * 4, [12] * 4 + [2] * 4, [1] * 8])
def test_a_tiny_task_leaves_what_was_fitted_to_the_earlier_classes(study, tmp_path, counts):
    options = {"random_ridge": {"width": 256}}
    study.write(methods=FITTED, dataset=colours(tmp_path / "data", counts), scenario={"tasks": 2}, options=options)
    for (method, _), record in study.train().records().items():
        assert right(record.steps[1], 0) >= 0.7 * right(record.steps[0], 0) > 0.5, method


@pytest.mark.parametrize("counts", [[12, 12, 1, 1], [3, 3, 1, 1]])
def test_a_small_task_keeps_the_ridge_of_a_large_one_or_else_a_share_of_the_scale(study, tmp_path, monkeypatch, counts):
    monkeypatch.setattr(ranpac, "best_ridge", lambda features, targets: len(features) / 100)
    learner = new_learner(study, "ridge", dataset=colours(tmp_path / "data", counts), scenario={"tasks": 2})
    contexts = [learn_task(learner) for _ in range(2)]
    rows = torch.cat([ctx.embeddings(ctx.train) for ctx in contexts]).double().numpy()
    ridge = 0.24 if counts[0] == 12 else 0.01 * np.square(rows).sum(1).mean()
    expected = Ridge(ridge, fit_intercept=False).fit(rows, np.eye(4).repeat(counts, 0)).coef_.T
    assert np.allclose(learner.parts["random_ridge"].weights, expected, atol=1e-4)


def test_a_task_of_one_class_is_learnt_and_the_table_says_how(study):
    train = {"epochs": 6, "lr": 0.01}
    study.write(methods=["finetune", "lwf", "ewc", "ncm", "replay"], scenario={"tasks": [4, 1, 1]}, train=train)
    said = "finetune, lwf, ewc: In a task of one class the cross-entropy is over all classes seen"
    assert said in cli("validate", study.spec)
    study.run()
    assert said in (study.out / "leaderboard" / "leaderboard.md").read_text()
    for method in ("finetune", "lwf", "ewc"):
        steps = study.records()[method, 0].steps
        assert steps[1].losses[0]["cross_entropy"] > steps[1].losses[-1]["cross_entropy"] > 0
        assert right(steps[1], 1) > 0.5 and right(steps[2], 2) > 0.5, method


def test_a_first_task_of_one_class_is_told_that_it_teaches_nothing(study):
    assert "The first task has one class" in cli("validate", study.write(scenario={"tasks": [1, 5]}).spec)


def test_one_image_trains_though_batch_norm_sees_one_value_a_channel(study, tmp_path):
    dataset, backbone = colours(tmp_path / "data", [4, 4, 1]), {"name": "test_resnet"}
    study.write(methods=["finetune", "ewc"], dataset=dataset, scenario={"tasks": [2, 1]}, backbone=backbone).train()
    losses = study.records()["finetune", 0].steps[1].losses
    assert losses[0]["cross_entropy"] > losses[-1]["cross_entropy"]


def test_batch_norm_keeps_its_statistics_for_a_lone_value_and_for_nothing_else():
    encoder = Encoder(Backbone(name="test_resnet"), 8).train()
    first, *_, last = (module for module in encoder.modules() if isinstance(module, torch.nn.BatchNorm2d))
    for images, counts in ((1, (1, 0)), (2, (2, 1))):
        encoder.model(torch.rand(images, 3, 8, 8))
        assert (first.num_batches_tracked, last.num_batches_tracked) == counts and last.training
