"""Online streams, their evaluations within a task, and budgets of steps and of bytes."""

import copy
import math
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
import torch

from cil_bench.evaluation.metrics import trial_metrics
from cil_bench.training.loop import TaskTraining
from cil_bench.training.phase import make_optimizer
from support.learners import images, learn_task, new_learner, open_task
from support.studies import cli

ONLINE = {"online": True, "epochs": None, "batch_size": 2, "augment": {"flip": False}}
WHOLE = {"validation": 0}


@pytest.fixture
def steps(monkeypatch):
    """For every step that is taken: its task, its batch, the rate, and the network after it."""
    taken = []
    original = TaskTraining._take_step

    def noting(self, step, optimizer, *weights):
        losses = original(self, step, optimizer, *weights)
        # Copying is slow, and only the tests of evaluations within a task need it.
        network = copy.deepcopy(self.ctx.network).eval() if self.learner.trial.evaluate_every else None
        taken.append((self.ctx.task, step.batch, optimizer.param_groups[0]["lr"], network))
        return losses

    monkeypatch.setattr(TaskTraining, "_take_step", noting)
    return taken


def test_every_method_gets_each_image_once_and_in_the_same_order(study, steps):
    orders = []
    for method in ("finetune", "replay", "er_ace", "gem"):
        steps.clear()
        spec = {"methods": [method], "dataset": WHOLE, "checkpoints": {"share_first_task": False}}
        study.write(**spec, train=ONLINE | {"batch_size": 5}).train()
        orders.append([(task, batch.rows.tolist()) for task, batch, *_ in steps])
    assert all(order == orders[0] for order in orders)
    for task in range(3):
        batches = [rows for of_task, rows in orders[0] if of_task == task]
        arrival = [row for rows in batches for row in rows]
        assert sorted(arrival) == list(range(16)) != arrival
        assert [len(rows) for rows in batches] == [5, 5, 6]


@pytest.mark.parametrize("kind", ["class", "domain", "blurry"])
def test_the_anytime_accuracy_is_that_of_the_network_at_each_point(study, steps, kind):
    scenario = {"kind": kind} | ({"blur": 0.5} if kind == "blurry" else {})
    spec = {"dataset": WHOLE, "scenario": scenario, "memory": {"total": 12}}
    study.write(methods=["replay"], **spec, train=ONLINE, evaluate_every=5).train()
    (record,) = study.records().values()
    tests = [images(record.trial, task, "test") for task in range(3)]
    expected = []
    arrived = 0
    seen = set()
    for number, (task, batch, _, network) in enumerate(steps):
        before = arrived
        arrived += len(batch.labels)
        seen |= set(batch.labels.tolist())
        ends_task = number + 1 == len(steps) or steps[number + 1][0] != task
        if not ends_task and before // 5 == arrived // 5:
            continue
        accuracies = []
        for tested in filter(len, tests[: task + 1]):
            logits = network(tested.pixels(torch.arange(len(tested))).permute(0, 3, 1, 2) / 255).logits
            predicted = torch.tensor(sorted(seen))[logits[:, sorted(seen)].argmax(1)]
            for label in seen & set(tested.labels.tolist()):
                accuracies.append((predicted[tested.labels == label] == label).double().mean().item())
        expected.append((arrived, fmean(accuracies)))
    found = []
    for result in record.steps:
        found += [(score.images, score.accuracy) for score in result.within_task]
    assert len(found) >= 7 and found == [pytest.approx(point) for point in expected if point[0] in dict(found)]
    assert len(expected) == len(found) + 3
    anytime = trial_metrics(record.trial, record.steps)["anytime_acc"]
    assert anytime == pytest.approx(fmean(accuracy for _, accuracy in expected))


def test_scoring_within_a_task_changes_no_other_number_and_resumes(study, twin):
    spec = {"methods": ["derpp", "lwf"], "train": ONLINE | {"augment": {"flip": True}}}
    twin.write(**spec).train()
    study.write(**spec, evaluate_every=3, checkpoints={"every_seconds": 0}).train(until=(2, 1)).train()
    assert study.numbers() == twin.numbers()
    for record in study.records().values():
        points = [[score.images for score in result.within_task] for result in record.steps]
        assert points == [[4, 6, 10], [16, 18, 22], [28, 30, 34]]
    assert all(trial_metrics(each.trial, each.steps)["anytime_acc"] is None for each in twin.records().values())


def test_a_searchs_winner_is_scored_within_its_tasks_on_test_images(study, twin):
    method = {"use": "replay", "train": {"optimizer": "sgd"}, "search": {"train.lr": {"choice": [0.05]}}}
    search = {"metric": "anytime_acc", "algorithm": "grid"}
    study.write(methods=[method], train=ONLINE, evaluate_every=4, search=search).train()
    twin.write(methods=["replay"], train=ONLINE | {"optimizer": "sgd", "lr": 0.05}, evaluate_every=4).train()
    (searched,), (plain,) = study.records().values(), twin.records().values()
    assert [result.within_task for result in searched.steps] == [result.within_task for result in plain.steps]
    assert all(result.within_task for result in plain.steps)


@pytest.mark.parametrize("budget", [1, 7, 20])
@pytest.mark.parametrize("method", ["finetune", "replay", "eeil", "icicle_plus"])
def test_every_method_takes_exactly_its_budget_of_steps(study, steps, method, budget):
    study.write(methods=[method], train={"epochs": None, "steps": budget, "batch_size": 5}).train()
    assert [sum(task == number for task, *_ in steps) for number in range(3)] == [budget] * 3


def test_a_budgets_cosine_falls_with_every_step_and_resumes(study, twin, steps):
    spec = {"train": {"epochs": None, "steps": 7, "batch_size": 4, "lr": 0.01, "keep_optimizer": True}}
    twin.write(**spec).train()
    assert [rate for *_, rate, _ in steps] == pytest.approx(
        [0.005 * (1 + math.cos(math.pi * n / 7)) for n in range(7)] * 3
    )
    study.write(**spec, checkpoints={"every_seconds": 0}).train(until=(2, 2)).train()
    assert study.numbers() == twin.numbers()


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_kept_optimiser_moves_the_weights_as_one_that_lives_through_all_tasks(study, optimizer):
    train = {"optimizer": optimizer, "lr": 0.01, "schedule": "constant", "keep_optimizer": True}
    learner = new_learner(study, "finetune", train=train)
    weights = list(learner.network.encoder.parameters())
    shadows = [weight.detach().clone().requires_grad_() for weight in weights]
    plain = torch.optim.Adam(shadows, 0.01) if optimizer == "adam" else torch.optim.SGD(shadows, 0.01, momentum=0.9)

    def follow(step):
        for shadow, weight in zip(shadows, weights, strict=True):
            shadow.grad = weight.grad.clone()
        plain.step()

    learner.parts["cross_entropy"].before_step = follow
    for _ in range(3):
        list(TaskTraining(learner, open_task(learner)).epochs())
    torch.testing.assert_close(weights, shadows, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_weight_that_has_grown_starts_without_the_kept_moments(study, optimizer):
    learner = new_learner(study, "der", train={"optimizer": optimizer, "lr": 0.01, "keep_optimizer": True})
    learn_task(learner)
    training = TaskTraining(learner, open_task(learner))
    fresh = make_optimizer(training.begin()[0], training.settings, learner.groups())
    learner.moments.give_to(fresh, learner.network)
    shapes = [(weight.shape, value.shape) for weight, state in fresh.state.items() for value in state.values()]
    assert shapes and all(of_value in (of_weight, ()) for of_weight, of_value in shapes)


def test_an_online_cosine_falls_with_every_step_of_a_task(study, steps):
    study.write(dataset=WHOLE, train=ONLINE | {"schedule": "cosine"}).train()
    assert [rate for *_, rate, _ in steps] == pytest.approx(
        [0.05 * (1 + math.cos(math.pi * n / 8)) for n in range(8)] * 3
    )


def test_a_part_that_adds_images_to_an_online_task_is_stopped(study):
    learner = new_learner(study, "finetune", train=ONLINE)
    learner.parts["cross_entropy"].phases = lambda ctx, plan: [replace(plan[0], data=ctx.train + ctx.train)]
    with pytest.raises(RuntimeError, match="changes the epochs or images of an online task"):
        TaskTraining(learner, open_task(learner)).begin()


def test_warm_restarts_are_those_of_torch_after_the_warm_up(study, steps):
    train = {"epochs": 17, "batch_size": 16, "lr": 0.01, "schedule": "warm_restarts", "warmup_epochs": 1}
    study.write(
        scenario={"tasks": 1, "classes": 2}, train=train | {"restarts": {"first_epochs": 2, "floor": 0.1}}
    ).train()
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, T_0=2, T_mult=2, eta_min=0.001)
    expected = [0.005]
    for _ in range(16):
        expected += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    assert [rate for *_, rate, _ in steps] == pytest.approx(expected)


@pytest.mark.parametrize(("method", "beside"), [("replay", 8), ("gem", 12), ("derpp", 8 + 6 * 4)])
@pytest.mark.parametrize("budget", [2400, "2.7 kB"])
def test_a_memory_in_bytes_is_filled_and_never_exceeded(study, method, beside, budget):
    study.write(methods=[{"use": method, "memory": {"bytes": budget}}]).train()
    (record,) = study.records().values()
    limit = 2400 if budget == 2400 else 2700
    fitting = limit // (8 * 8 * 3 + beside)
    last = record.steps[-1]
    assert last.stored_images == (fitting if method == "derpp" else fitting // 6 * 6)
    assert last.stored_bytes == last.stored_images * (192 + beside)
    assert np.max([result.stored_bytes for result in record.steps]) <= limit


@pytest.mark.parametrize(
    "spec",
    [
        {"train": ONLINE, "evaluate_every": 4, "scenario": {"kind": "blurry", "disjoint": 0, "blur": 0.9}},
        {"train": {"epochs": None, "steps": 3}, "scenario": {"kind": "domain"}, "backbone": {"name": "mlp"}},
    ],
    ids=["online", "steps"],
)
def test_such_a_study_can_be_estimated(study, spec, monkeypatch):
    monkeypatch.setattr("cil_bench.commands.estimate.short_run.MOST_STEPS", 2)
    assert "replay" in cli("estimate", study.write(methods=["replay"], memory={"total": 12}, **spec).spec)
