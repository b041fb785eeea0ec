"""Epochs, schedules and early stopping."""

import copy

import pytest
import torch

from cil_bench.training.loop import TaskTraining
from cil_bench.training.phase import main_phase, rate_factor
from support.learners import learn_task, new_learner, open_task
from support.studies import TRIPWIRES


@pytest.mark.parametrize(("options", "frozen"), [({}, 1), ({"epochs": 2}, 2), ({"epochs": 0}, 0), ({"epochs": 9}, 3)])
def test_warm_up_freezes_the_backbone_for_its_epochs(study, options, frozen):
    learner = new_learner(study, {"use": "icicle_plus", "parts": {"warm_up": options}}, train={"epochs": 4})
    encoder = learner.network.encoder
    before = torch.cat([tensor.flatten() for tensor in encoder.state_dict().values()])
    epochs = TaskTraining(learner, open_task(learner)).epochs()
    same = [torch.equal(before, torch.cat([t.flatten() for t in encoder.state_dict().values()])) for _ in epochs]
    assert same == [True] * frozen + [False] * (4 - frozen)


@pytest.mark.parametrize("holds_only_weights", [False, True])
def test_a_held_backbone_trains_in_the_first_task_alone_and_all_else_moves_on(study, holds_only_weights):
    parts = {"warm_up": {"epochs": 1, "holds_only_weights": holds_only_weights}, "held_backbone": {}}
    method = {"use": "finetune", "head": "protopnet", "parts": parts}
    learner = new_learner(study, method, train={"epochs": 3, "weight_decay": 0.1})

    def values():
        groups = learner.network.groups() | {"statistics": learner.network.encoder.buffers()}
        watched = ("backbone", "shared", "statistics")
        return {name: torch.cat([tensor.flatten() for tensor in groups[name]]) for name in watched}

    for moving in ({"backbone", "shared", "statistics"}, {"shared", "statistics"}):
        before = values()
        assert learn_task(learner).epoch == 3
        assert {name for name, after in values().items() if not torch.equal(after, before[name])} == moving


@pytest.mark.parametrize(
    ("use", "train", "is_spared"),
    [
        ("finetune", {}, True),
        ("ewc", {}, True),
        ("lwm", {}, True),
        ("finetune", {"clip_norm": 0.1}, False),
        ("finetune", {"keep_optimizer": True}, False),
        ("agem", {}, False),
    ],
)
def test_a_held_backbone_is_spared_the_gradients_that_nothing_reads(study, monkeypatch, use, train, is_spared):
    parts = {"warm_up": {"epochs": 1, "holds_only_weights": True}, "held_backbone": {}}
    method = {"use": use, "head": "protopnet", "parts": parts}

    def second_task():
        learner = new_learner(study, method, train={"epochs": 2, "weight_decay": 0.1, **train})
        learn_task(learner)
        gradients = []
        learner.network.groups()["backbone"][0].register_post_accumulate_grad_hook(gradients.append)
        learn_task(learner)
        return learner.network.state_dict(), len(gradients)

    state, gradients = second_task()
    monkeypatch.setattr(TaskTraining, "_differentiated_weights", lambda self, optimizer: None)
    full_state, full_gradients = second_task()
    assert full_gradients > 0
    assert gradients == (0 if is_spared else full_gradients)
    torch.testing.assert_close(state, full_state, rtol=0, atol=0)


@pytest.mark.parametrize("schedule", ["cosine", "step"])
def test_schedules_match_torchs(study, schedule):
    train = study.write(train={"epochs": 7, "schedule": schedule, "step_epochs": 3}).trials()[0].train
    optimizer, schedules = torch.optim.SGD([torch.zeros(1)], 1.0), torch.optim.lr_scheduler
    reference = schedules.StepLR(optimizer, 3) if schedule == "step" else schedules.CosineAnnealingLR(optimizer, 7)
    for epoch in range(7):
        assert rate_factor(main_phase(train, []), train, epoch) == pytest.approx(reference.get_last_lr()[0])
        optimizer.step()
        reference.step()


@pytest.mark.parametrize("seed", range(5))
def test_plateaus_match_torchs(study, seed):
    train = study.write(train={"schedule": "plateau", "step_epochs": 3, "step_factor": 0.5}).trials()[0].train
    losses = (torch.rand(30, generator=torch.Generator().manual_seed(seed)) - torch.arange(30) / 50).tolist()
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    reference = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=2, threshold=0)
    for epoch, loss in enumerate(losses, 1):
        reference.step(loss)
        assert rate_factor(main_phase(train, []), train, epoch, losses[:epoch]) == optimizer.param_groups[0]["lr"]
    assert optimizer.param_groups[0]["lr"] < 1


def test_an_epoch_shows_every_image_as_often_as_repeats_says(study):
    learner = new_learner(study, "finetune", train={"epochs": 1, "repeats": 3, "augment": {"flip": False}})
    shown = []
    learner.parts["cross_entropy"].losses = lambda step: (
        shown.append(step.batch.images) or {"x": step.student.logits.sum()}
    )
    list(TaskTraining(learner, open_task(learner)).epochs())
    assert torch.cat(shown).unique(dim=0, return_counts=True)[1].tolist() == [3] * 12


def scripted(losses):
    """A method whose validation loss follows these values, epoch by epoch."""
    return {"use": "icicle_plus", "parts": {"warm_up": {"epochs": 1}, "scripted_loss": {"values": losses}}}


def test_early_stopping_ends_on_the_best_epochs_weights(study):
    learner = new_learner(study, "finetune", train={"epochs": 9, "patience": 2})
    ctx = open_task(learner)
    training, script, states = TaskTraining(learner, ctx), iter([5, 6, 3, 3, 4, 1]), []
    training._validation_loss = lambda: states.append(copy.deepcopy(ctx.network.state_dict())) or next(script)
    assert len(list(training.epochs())) == ctx.epochs == 5
    torch.testing.assert_close(ctx.network.state_dict(), states[2], rtol=0, atol=0)
    assert not torch.equal(states[2]["head.layers.0.bias"], states[4]["head.layers.0.bias"])


def test_the_validation_loss_is_the_loss_on_the_validation_images(study):
    learner = new_learner(study, "finetune", train={"epochs": 1, "patience": 1, "batch_size": 3})
    ctx = open_task(learner)
    training = TaskTraining(learner, ctx)
    list(training.epochs())
    logits = ctx.network(ctx.validation.pixels(torch.arange(4)).permute(0, 3, 1, 2) / 255).logits
    expected = torch.nn.functional.cross_entropy(logits, ctx.validation.labels).item()
    assert training.losses[0]["validation"] == pytest.approx(expected, rel=1e-4)


def test_a_run_that_stops_early_resumes_exactly(study, twin):
    train = {"epochs": 9, "patience": 3, "schedule": "plateau", "step_epochs": 1}
    spec = {"methods": [scripted([0, 9, 1, 5, 5, 5, 0])], "train": train, "plugins": [TRIPWIRES]}
    twin.write(**spec).train()
    study.write(**spec, checkpoints={"every_seconds": 0})
    for task, epoch in [(1, 4), (2, 1), (2, 3), (2, 5)]:
        study.train(until=(task, epoch))
    study.train()
    assert study.numbers() == twin.numbers()
    assert [len(losses) for _, losses, *_ in study.numbers()["icicle_plus", 0]] == [6, 6, 6]


def test_without_validation_images_every_epoch_runs_and_the_leaderboard_says_so(study):
    output = study.write(train={"epochs": 3, "patience": 1}, dataset={"validation": 0}).run()
    assert "Early stopping and plateaus were off" in output
    assert [len(losses) for _, losses, *_ in study.numbers()["finetune", 0]] == [3, 3, 3]


@pytest.mark.parametrize("head", ["linear", "protopnet"])
def test_the_upper_bound_equals_one_task_of_all_classes(study, twin, head):
    study.write(methods=[{"use": "joint", "head": head}]).run()
    twin.write(methods=[{"use": "finetune", "head": head}], scenario={"tasks": 1}).train()
    (tasks, losses, *_), ((at_once,), same_losses, *_) = (
        study.numbers()["joint", 0][-1],
        twin.numbers()["finetune", 0][0],
    )
    assert losses == same_losses and [count for task in tasks for count in task.correct] == at_once.correct
    assert study.table().iou.isna().all()


def test_milestones_after_a_warm_up_match_torchs(study):
    train = study.write(train={"epochs": 9, "milestones": [4, 7], "warmup_epochs": 3}).trials()[0].train
    optimizer, schedules = torch.optim.SGD([torch.zeros(1)], 1.0), torch.optim.lr_scheduler
    both = [schedules.LinearLR(optimizer, 1 / 4, total_iters=3), schedules.MultiStepLR(optimizer, [4, 7])]
    reference = schedules.ChainedScheduler(both)
    for epoch in range(9):
        assert rate_factor(main_phase(train, []), train, epoch) == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        reference.step()


def test_the_first_task_has_settings_of_its_own_and_is_shared_whatever_the_later_ones_have(study, twin, trained):
    first = {"epochs": 3, "lr": 0.01, "milestones": [1], "batch_size": 4, "weight_decay": 0.1}
    methods = [{"use": "finetune", "label": str(lr), "train": {"lr": lr}} for lr in (1e-3, 1e-4)]
    numbers = study.write(methods=methods, train={"first_task": first}).train().numbers()["0.001", 0]
    assert [trained.count(task) for task in (1, 2, 3)] == [3, 4, 4]
    assert numbers[0] == twin.write(train=first).train().numbers()["finetune", 0][0]
