"""`ctx.log`."""

import math

import numpy as np
import pytest
import torch

import cil_bench
from cil_bench.training.logbook import Logbook
from support.studies import RESEARCHER

DIARY = {"methods": [{"use": "finetune", "parts": {"diary": {}}}], "plugins": [RESEARCHER]}


def test_logged_numbers_reach_the_table_and_mlflow_by_task_and_epoch(study, empty_store):
    # Early stopping calls `losses` on a batch of 4 validation images too, which must not count.
    study.write(**DIARY, scenario={"classes": 4, "tasks": 2}, train={"batch_size": 7, "patience": 5})
    study.run_with_mlflow(empty_store)
    table = study.table("logged")
    assert list(table) == ["setting", "method", "seed", "task", "epoch", "name", "value"]
    expected = []
    for task, ratio in ((1, math.nan), (2, math.inf)):
        expected.append((task, 0, "classes", 2 * task))
        for epoch in (1, 2):
            # The 12 training images are a batch of 7 and one of 5.
            expected += [(task, epoch, "batch", 6), (task, epoch, "'=epoch", 10 * (task - 1) + epoch)]
        expected.append((task, 2, "ratio", ratio))
    np.testing.assert_equal(table[["task", "epoch", "name", "value"]].to_numpy().tolist(), list(map(list, expected)))
    assert len(cil_bench.load(study.out).logged) == len(expected)

    client, runs = study.runs()
    (trial,) = [run for run in runs if run.data.tags["kind"] == "trial"]
    history = client.get_metric_history(trial.info.run_id, "logged/_epoch")
    assert sorted((point.step, point.value) for point in history) == [(1, 1), (2, 2), (3, 11), (4, 12)]


def test_an_interruption_neither_loses_nor_repeats_a_logged_number(study, twin):
    for each in (study, twin):
        each.write(**DIARY, checkpoints={"every_seconds": 0})
    resumed = study.train(until=(2, 1)).train().records()["finetune", 0]
    whole = twin.train().records()["finetune", 0]
    assert [step.logged for step in resumed.steps] == [step.logged for step in whole.steps]
    assert len(whole.steps[1].logged) == 6


@pytest.mark.parametrize(("name", "value"), [("x", torch.ones(2)), ("x", "1"), ("x", None), (1.0, "x"), (" ", 1)])
def test_anything_but_a_name_and_one_number_is_refused(name, value):
    with pytest.raises(TypeError, match=r"ctx\.log takes"):
        Logbook().add(name, value)
