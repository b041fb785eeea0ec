"""An averaged copy of the network, and predicting with it."""

import numpy as np
import torch

import cil_bench
from cil_bench.training.loop import TaskTraining
from support.learners import new_learner, open_task
from support.studies import RESEARCHER, cli


def averaged(label="averaged", use="finetune", **options):
    return {"use": use, "label": label, "parts": {"averaged": options}}


def test_the_copy_is_the_moving_average_through_tasks_and_new_classes_start_as_the_networks(study):
    learner = new_learner(study, averaged(), plugins=[RESEARCHER])
    expected = {}

    def following(steps):
        for step in steps:
            yield step
            for name, value in learner.network.state_dict().items():
                expected[name] = 0.75 * expected[name] + 0.25 * value if value.is_floating_point() else value.clone()

    for _ in range(2):
        training = TaskTraining(learner, open_task(learner))
        for name, value in learner.network.state_dict().items():
            expected.setdefault(name, value.clone())
        training.choose_steps = following
        list(training.epochs())
        training.end()
    found = learner.parts["averaged"].average.network.state_dict()
    torch.testing.assert_close(dict(found), expected)
    assert not torch.allclose(found["head.layers.1.weight"], learner.network.head.layers[1].weight)


def test_a_method_with_a_copy_passes_check_on_growing_heads_too(study):
    study.write(methods=[averaged(), averaged("expanding", use="der")], plugins=[RESEARCHER])
    assert cli("check", study.spec) == "averaged: passed\nexpanding: passed\n"


def test_the_evaluation_and_the_stored_model_predict_with_the_copy(study, pictures):
    study.write(methods=["finetune", averaged("follows", decay=0), averaged("lags", decay=0.9)], plugins=[RESEARCHER])
    records = study.train().records()
    files = sorted((pictures / "test").rglob("*.png"))
    models = {method: cil_bench.load_model(study.out, method, plugins=RESEARCHER) for method, _ in records}
    scores = {method: model.scores(files) for method, model in models.items()}
    np.testing.assert_allclose(scores["follows"], scores["finetune"], atol=1e-5)
    assert abs(scores["lags"] - scores["finetune"]).max() > 0.01
    is_right = np.array(models["lags"].predict(files)) == [file.parent.name for file in files]
    last = records["lags", 0].steps[-1]
    assert [count for task in last.tasks for count in task.correct] == is_right.reshape(6, -1).sum(1).tolist()
    assert (
        last.metrics["calibration_error"].value != records["finetune", 0].steps[-1].metrics["calibration_error"].value
    )
    assert last.flops == records["finetune", 0].steps[-1].flops and last.stored_bytes > 4 * last.parameters
