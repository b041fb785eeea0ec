import random

import numpy as np
import pandas as pd
import pytest

from cil_bench.evaluation.metrics import summarise
from cil_bench.evaluation.results import TaskScore
from support.studies import ROOT

# The averages printed in Tables 10 and 11 of Rymarczyk et al. (2023), after each step: task-aware, then task-agnostic.
# Table 11 prints 0.181 after step 8, which is its row's average without the 0.020. The other 27 fit their rows.
AVERAGES = {
    "Table 10": ([806, 750, 706, 663], [806, 418, 404, 349]),
    "Table 11": (
        [920, 767, 713, 680, 615, 593, 590, 573, 569, 567],
        [920, 439, 305, 273, 220, 205, 194, 183, 180, 171],
    ),
}


def score(images, correct, aware=None, iou=None):
    return TaskScore(images=images, correct=correct, correct_task_aware=aware or correct, iou=iou)


@pytest.mark.parametrize("table", AVERAGES)
def test_the_icicle_papers_averages(table):
    cells = pd.read_csv(ROOT / "leaderboard" / "published" / "icicle-accuracy.csv").query("source == @table")
    steps = [
        [score([1000], [round(1000 * cell.acc)], [round(1000 * cell.acc_task_aware)]) for cell in step.itertuples()]
        for _, step in cells.groupby("step")
    ]
    aware, agnostic = np.divide(AVERAGES[table], 1000)
    for count in range(1, len(aware) + 1):
        metrics = summarise(steps[:count])
        # Both the cells and the averages are printed rounded to 0.001.
        assert metrics["final_acc_task_aware"] == pytest.approx(aware[count - 1], abs=0.00101)
        assert metrics["final_acc"] == pytest.approx(agnostic[count - 1], abs=0.00101)
    assert metrics["avg_inc_acc"] == pytest.approx(agnostic.mean(), abs=0.001)
    assert metrics["avg_inc_acc_task_aware"] == pytest.approx(aware.mean(), abs=0.001)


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
            "iou_chance": None,
            "explanation_size": None,
            "final_acc_top5": None,
            "avg_inc_acc_top5": None,
        }
    )
    widened = [[task.model_copy(update={"correct_top5": task.correct_task_aware}) for task in step] for step in steps]
    top5 = [summarise(widened)[f"{name}_top5"] for name in ("final_acc", "avg_inc_acc")]
    assert top5 == pytest.approx([4.1 / 5, (1.9 / 3 + 3.35 / 4 + 4.1 / 5) / 3])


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
