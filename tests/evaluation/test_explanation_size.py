import numpy as np
import pytest
import torch

from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.evaluation.explanation_size import explanation_sizes
from support.learners import final_learner, images


def slow_size(points):
    ordered = sorted(map(abs, points), reverse=True)
    return next(count for count in range(len(ordered) + 1) if sum(ordered[:count]) >= 0.9 * sum(ordered) - 1e-12)


@pytest.mark.parametrize(
    ("points", "size"),
    [([1] * 10, 9), ([0, 95, 5], 1), ([50, 39, 11], 3), ([50, -45, 5], 2), ([0, 0], 0), ([0.1] * 40, 36)],
)
def test_sizes_by_hand(points, size):
    assert explanation_sizes(torch.tensor([points])).tolist() == [size]


@pytest.mark.parametrize("seed", range(3))
def test_a_size_ignores_the_order_the_scale_and_idle_prototypes(seed):
    points = torch.randn(50, 12, generator=torch.Generator().manual_seed(seed)) ** 3
    changed = 8 * torch.cat([points.flip(1), torch.zeros(50, 5)], 1)
    assert explanation_sizes(changed).tolist() == [slow_size(row) for row in points.tolist()]


def test_the_column_is_the_mean_over_test_images_of_the_predicted_class_size(study):
    method = {"use": "icicle_plus", "head": {"prototypes_per_class": 6}, "parts": {"last_layer": {}}}
    output = study.write(methods=[method], dataset={"image_size": 16}).run()
    (result,) = study.table().itertuples()
    learner, sizes, wrong = final_learner(study, result.key), [], 0
    for task in range(3):
        test = images(learner.trial, task, "test")
        with torch.no_grad():
            found = learner.network(to_images(test.pixels(torch.arange(len(test))), Draws()))
        predicted = learner.scores(found).argmax(1)
        points = found.similarities.amax((3, 4)).flatten(1) * learner.network.head.last_layer[predicted]
        sizes += map(slow_size, points.tolist())
        wrong += int((predicted != test.labels).sum())
    assert wrong and len(set(sizes)) > 1 and result.explanation_size == pytest.approx(np.mean(sizes))
    assert "Expl. size" in output and f"{result.explanation_size:.1f}" in output


def test_a_method_that_does_not_predict_by_prototypes_has_no_size(study):
    by_means = {"use": "finetune", "label": "by means", "head": "protopnet", "parts": {"nearest_mean": {}}}
    output = study.write(methods=["finetune", by_means]).run()
    assert study.table().explanation_size.isna().all() and "Expl. size" not in output
