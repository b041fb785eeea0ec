import math
from types import SimpleNamespace

import pytest
import torch

from cil_bench.plugin import MemoryBudget
from cil_methods.rebalancing.bic import held_out
from cil_methods.reservoir.derpp import logit_error
from cil_methods.reservoir.options import AsymmetricReplayOptions
from cil_methods.reservoir.reservoir import Reservoir
from support import recipes  # noqa: F401 (it registers vit_micro)
from support.learners import learn_task, new_learner, outputs


class Rows(list):
    """Stands in for `Images`. Each image is its number in the stream."""

    def __add__(self, other):
        return Rows([*self, *other])

    def subset(self, rows):
        return Rows(self[row] for row in rows.tolist())


class Sampled(Reservoir):
    """Keeps with each place the pass over the task in which it was last taken."""

    def __init__(self):
        super().__init__(AsymmetricReplayOptions())
        self.passes = {}

    def stored(self, step, places, images):
        self.passes |= dict(zip(places.tolist(), step.passes[images].tolist(), strict=True))


def simulate(budget, tasks):
    """The part, and its memory after each task. A task is (classes, images, passes), in batches of 5."""
    memory = SimpleNamespace(budget=budget, images=Rows())
    memory.capacity = lambda classes: budget.images * (classes if budget.per_class else 1)
    memory.replace = lambda images, _: setattr(memory, "images", images)
    part, kept = Sampled(), []
    classes = first = 0
    for new_classes, images, passes in tasks:
        classes += new_classes
        train = Rows(range(first, first + images))
        first += images
        ctx = SimpleNamespace(memory=memory, train=train, classes=range(classes), phase=SimpleNamespace(data=train))
        part.begin_task(ctx)
        # In order, which is the worst case for a sampler that prefers early or late images.
        for showings in torch.arange(images * passes).split(5):
            batch = SimpleNamespace(rows=showings % images)
            part.after_step(SimpleNamespace(ctx=ctx, batch=batch, passes=showings // images))
        part.end_task(ctx)
        assert len(memory.images) <= memory.capacity(classes)
        kept.append(memory.images)
    return part, kept


@pytest.mark.parametrize(
    ("budget", "tasks", "probabilities"),
    [
        (MemoryBudget(5, per_class=False), [(2, 12, 1), (1, 3, 1), (1, 5, 1)], [5 / 12, 5 / 15, 5 / 20]),
        # Equal classes in unequal tasks, of which the first is the longest.
        (MemoryBudget(2, per_class=True), [(3, 15, 3), (1, 5, 1), (2, 10, 2)], [2 / 5] * 3),
        # Larger classes push old images out, and smaller ones cannot bring them back.
        (MemoryBudget(2, per_class=True), [(2, 3, 2), (1, 11, 1), (2, 4, 1), (1, 13, 1)], [1, 6 / 14, 6 / 14, 12 / 31]),
    ],
)
def test_every_image_shown_is_equally_likely_to_be_kept(budget, tasks, probabilities):
    torch.manual_seed(0)
    repeats = 1000
    runs = [simulate(budget, tasks)[1] for _ in range(repeats)]
    task_of = torch.repeat_interleave(torch.tensor([images for _, images, _ in tasks]))
    for step, probability in enumerate(probabilities):
        images = int((task_of <= step).sum())
        assert all(abs(len(set(run[step])) - probability * images) < 1 for run in runs)
        shares = torch.tensor([image for run in runs for image in run[step]]).bincount(minlength=images) / repeats
        error = math.sqrt(probability * (1 - probability) / repeats)
        assert shares.tolist() == pytest.approx([probability] * images, abs=4 * error)
        for task in range(step + 1):
            of_task = shares[task_of[:images] == task]
            assert of_task.mean().item() == pytest.approx(probability, abs=4 * error / math.sqrt(len(of_task)))


def test_a_growing_memory_keeps_what_any_showing_of_an_image_gave_alike():
    torch.manual_seed(0)
    part, _ = simulate(MemoryBudget(1200, per_class=True), [(1, 1202, 4)])
    shares = torch.tensor(list(part.passes.values())).bincount() / 1200
    assert shares.tolist() == pytest.approx([1 / 4] * 4, abs=4 * math.sqrt(3 / 16 / 1200))


def test_logits_of_classes_that_came_later_do_not_count():
    logits = torch.tensor([[1.0, 2.0, 9.0], [0.0, 0.0, 3.0]], requires_grad=True)
    error = logit_error(logits, torch.tensor([[0.0, 0.0, torch.nan], [1.0, 1.0, 1.0]]))
    error.backward()
    assert error.item() == pytest.approx((1 + 4 + 1 + 1 + 4) / 5) and logits.grad[0, 2] == 0


@pytest.mark.parametrize(("budget", "sizes"), [({"total": 7}, [7, 7, 7]), ({"per_class": 2}, [4, 8, 12])])
def test_each_stored_image_keeps_its_own_logits_within_the_budget(study, budget, sizes):
    method = {"use": "derpp", "parts": {"dark_replay": budget}, "backbone": {"name": "vit_micro"}}
    # Nothing moves, so an image's logits stay what they were when it was stored.
    learner = new_learner(study, method, train={"optimizer": "sgd", "lr": 1e-12, "augment": {"flip": False}})
    for size in sizes:
        ctx = learn_task(learner)
        stored, now = learner.parts["dark_replay"].logits, outputs(ctx, ctx.memory.images, "logits")
        assert len(ctx.memory.images) == size and not stored[:, :2].isnan().any()
        torch.testing.assert_close(stored, now.masked_fill(stored.isnan(), torch.nan), equal_nan=True)
    assert stored.isnan().any()


def test_a_memory_refuses_more_than_its_budget(study):
    ctx = learn_task(new_learner(study, {"use": "er_ace", "parts": {"asymmetric_replay": {"total": 6}}}))
    with pytest.raises(RuntimeError, match="stores 12 images, and declares 6"):
        ctx.memory.replace(ctx.train, 2)


def test_bic_holds_out_equally_many_of_each_class_but_never_all_of_a_new_one():
    labels = torch.tensor([0] * 2 + [1] * 4 + [2] * 9 + [3] * 2)
    assert labels[held_out(labels, 2, first_new=2)].tolist() == [0, 0, 1, 1, 2, 2, 3]


def test_logit_alignment_gives_every_task_one_size_on_the_stored_images(study):
    learner = new_learner(study, {"use": "wa", "head": "protopnet"}, train={"epochs": 1})
    ctx = [learn_task(learner) for _ in range(2)][-1]
    scores = torch.cat([learner.scores(output) for _, output in ctx.outputs(ctx.memory.images)])
    old, new = scores.square().mean(0).sqrt().view(2, 2).mean(1).tolist()
    assert old == pytest.approx(new, rel=1e-5) and not torch.allclose(scores, outputs(ctx, ctx.memory.images, "logits"))


def test_a_task_of_one_class_takes_its_cross_entropy_over_all_classes_seen(study):
    learner = new_learner(study, "finetune", scenario={"tasks": [2, 1], "classes": 3})
    ctx = [learn_task(learner) for _ in range(2)][-1]
    step = next(ctx.steps(ctx.train))
    odds = step.student.logits.double().exp()
    expected = -(odds[:, 2] / odds.sum(1)).log().mean()
    assert learner.parts["cross_entropy"].losses(step)["cross_entropy"].item() == pytest.approx(
        expected.item(), rel=1e-5
    )
