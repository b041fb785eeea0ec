import random

import numpy as np
import pytest
import torch
from PIL import Image

from cil_bench.evaluation.iou import mean_iou, top_masks
from cil_bench.evaluation.metrics import summarise
from cil_bench.evaluation.results import TaskScore

# Rymarczyk et al. (2023), Tables 10 and 11. A row is each task's accuracy after a step, then the printed average.
TABLE_10 = (
    [[806, 806], [740, 759, 750], [622, 736, 759, 706], [514, 717, 725, 698, 663]],
    [[806, 806], [89, 747, 418], [33, 633, 549, 404], [28, 484, 378, 505, 349]],
)
TABLE_11 = (
    [
        [920, 920],
        [666, 869, 767],
        [462, 818, 858, 713],
        [420, 751, 774, 774, 680],
        [314, 625, 680, 672, 784, 615],
        [268, 538, 627, 617, 760, 747, 593],
        [265, 476, 584, 617, 713, 706, 769, 590],
        [258, 413, 551, 555, 667, 634, 741, 764, 573],
        [253, 398, 494, 492, 598, 587, 701, 745, 852, 569],
        [244, 371, 462, 441, 573, 560, 667, 729, 816, 803, 567],
    ],
    [
        [920, 920],
        [10, 869, 439],
        [0, 60, 854, 305],
        [0, 0, 339, 751, 273],
        [0, 0, 30, 323, 746, 220],
        [0, 0, 4, 90, 451, 684, 205],
        [0, 0, 0, 20, 193, 432, 712, 194],
        # The paper prints 0.181 here, which is the average without the 0.020. Its other 27 averages fit their rows.
        [0, 0, 0, 20, 73, 233, 497, 643, 183],
        [0, 0, 0, 0, 35, 138, 338, 435, 676, 180],
        [0, 0, 0, 0, 16, 70, 214, 285, 484, 643, 171],
    ],
)


def score(images, correct, aware=None, iou=None):
    return TaskScore(images=images, correct=correct, correct_task_aware=aware or correct, iou=iou)


@pytest.mark.parametrize(("aware", "agnostic"), [TABLE_10, TABLE_11])
def test_the_icicle_papers_averages(aware, agnostic):
    steps = [
        [score([1000], [g], [w]) for w, g in zip(aware_row[:-1], agnostic_row[:-1], strict=True)]
        for aware_row, agnostic_row in zip(aware, agnostic, strict=True)
    ]
    for count in range(1, len(steps) + 1):
        metrics = summarise(steps[:count])
        # Both the cells and the averages are printed rounded to 0.001.
        assert metrics["final_acc_task_aware"] == pytest.approx(aware[count - 1][-1] / 1000, abs=0.00101)
        assert metrics["final_acc"] == pytest.approx(agnostic[count - 1][-1] / 1000, abs=0.00101)
    assert metrics["avg_inc_acc"] == pytest.approx(np.mean([row[-1] for row in agnostic]) / 1000, abs=0.001)
    assert metrics["avg_inc_acc_task_aware"] == pytest.approx(np.mean([row[-1] for row in aware]) / 1000, abs=0.001)


@pytest.mark.parametrize(("by_task", "printed"), [((0.192, 0.481, 0.467), 0.334), ((0.705, 0.753, 0.742), 0.728)])
def test_iou_averages_over_pairs_as_in_the_papers_table_1(by_task, printed):
    steps = [[score([1], [1], iou=by_task[t] if t < step else None) for t in range(step + 1)] for step in range(4)]
    assert summarise(steps)["iou"] == pytest.approx(printed, abs=0.001)


def test_unequal_tasks_and_classes_by_hand():
    # a: 1.0, 0.5, 0.2    b: 0.5, 0.75, 0.25    c: 0.4, 0.6, 0.8    d: 0.9, 0.3    e: 1.0
    first, second, third = [10, 4, 5], [20], [2]
    steps = [
        [score(first, [10, 2, 2])],
        [score(first, [5, 3, 3], [10, 3, 3]), score(second, [18], [20])],
        [score(first, [2, 1, 4], [6, 2, 5]), score(second, [6], [20]), score(third, [2])],
    ]
    assert summarise(steps) == pytest.approx(
        {
            "final_acc": 2.55 / 5,
            "avg_inc_acc": (1.9 / 3 + 2.75 / 4 + 2.55 / 5) / 3,
            "final_acc_task_aware": 4.1 / 5,
            "avg_inc_acc_task_aware": (1.9 / 3 + 3.35 / 4 + 4.1 / 5) / 3,
            "forgetting": (0.8 + 0.5 - 0.2 + 0.6) / 4,
            "forgetting_clipped": (0.8 + 0.5 + 0 + 0.6) / 4,
            "backward_transfer": (-0.8 - 0.25 + 0.4 - 0.6) / 4,
            "iou": None,
        }
    )


def test_one_task_has_no_forgetting():
    metrics = summarise([[score([4], [3])]])
    assert (metrics["final_acc"], metrics["forgetting"], metrics["backward_transfer"]) == (0.75, None, None)


@pytest.mark.parametrize("seed", range(20))
def test_the_three_kinds_of_forgetting_are_ordered(seed):
    draws = random.Random(seed)
    sizes = [draws.randint(1, 4) for _ in range(draws.randint(2, 6))]
    steps = [[score([9] * n, draws.choices(range(10), k=n)) for n in sizes[: k + 1]] for k in range(len(sizes))]
    metrics = summarise(steps)
    assert metrics["forgetting_clipped"] >= max(metrics["forgetting"], 0)
    assert metrics["forgetting"] >= -metrics["backward_transfer"] - 1e-12


def test_iou_of_two_overlapping_regions_by_hand():
    then, now = torch.zeros(2, 1, 64 * 64)
    then[0, :205], now[0, 100:305] = 1, 1
    assert mean_iou(then.view(1, 64, 64), now.view(1, 64, 64)) == (pytest.approx(105 / 305), 0)


def test_iou_agrees_with_masks_at_the_images_resolution():
    then = torch.rand(200, 7, 7)
    now = then + 0.3 * torch.rand(200, 7, 7)

    def mask(values):
        pixels = np.asarray(Image.fromarray(values.numpy()).resize((224, 224), Image.Resampling.BICUBIC))
        return pixels >= np.percentile(pixels, 95)

    overlaps = [(mask(a) & mask(b)).sum() / (mask(a) | mask(b)).sum() for a, b in zip(then, now, strict=True)]
    assert mean_iou(then, now)[0] == pytest.approx(np.mean(overlaps), abs=0.02)


def test_iou_is_one_for_equal_maps_and_near_chance_for_unrelated_ones():
    maps = torch.rand(600, 7, 7)
    assert mean_iou(maps, maps.clone()) == (1.0, 0)
    assert mean_iou(maps, torch.rand(600, 7, 7))[0] == pytest.approx(0.03, abs=0.012)
    assert top_masks(maps).float().mean() == pytest.approx(0.05, abs=0.001)


def test_constant_maps_are_left_out_and_counted():
    varied, other, flat = torch.rand(4, 4), torch.rand(4, 4), torch.ones(4, 4)
    alone = mean_iou(varied[None], other[None])[0]
    assert mean_iou(torch.stack([varied, flat, varied]), torch.stack([other, flat, flat])) == (alone, 2)
    assert mean_iou(flat[None], flat[None]) == (None, 1)
