"""What the loop does with what parts give it."""

import copy
from dataclasses import replace

import pytest
import torch

from cil_bench.api import Adapter
from cil_bench.base.errors import InputError
from cil_bench.data.images import Images
from cil_bench.plugin import MemoryBudget
from cil_bench.spec.trial import Framing
from cil_bench.store.spec_files import make_plan
from cil_bench.training.loop import TaskTraining
from cil_bench.training.memory import Memory
from cil_methods.classification.cross_entropy import CrossEntropy
from support.learners import learn_task, new_learner, open_task
from support.recipes import entries
from support.studies import MEDDLERS

FROZEN = {"frozen": ["conv1", "bn1", "layer1"]}


def with_part(name, use="finetune", **options):
    return {"use": use, "parts": {name: options}}


def test_losses_and_variants_of_one_name_all_count(study):
    names = ["size", "cross_entropy", "validation"]
    methods = [with_part("namesake", loss=name) | {"label": name} for name in names]
    numbers = study.write(methods=methods, plugins=[MEDDLERS], train={"patience": 5}).train().numbers()
    apart, *clashing = (numbers[name, 0][-1][1][-1] for name in names)
    assert [list(losses.values()) for losses in clashing] == [list(apart.values())] * 2
    assert list(clashing[0]) == ["cross_entropy", "namesake/cross_entropy", "validation"]
    learner = new_learner(study, with_part("namesake", "icicle", variant="compensated"), plugins=[MEDDLERS])
    ctx = learn_task(learner)
    assert len(learner.variants(next(ctx.outputs(ctx.train))[1])) == 3


@pytest.mark.parametrize("how", ["wrapped", "appended", "closure", "network"])
@pytest.mark.parametrize("backbone", [{}, FROZEN, {"frozen": "all"}], ids=["free", "stages", "all"])
def test_parameters_added_in_attach_train_are_counted_and_are_never_cached(study, how, backbone):
    learner = new_learner(study, with_part("graft", how=how), plugins=[MEDDLERS], backbone=backbone)
    size, ctx = learner.network.size(), learn_task(learner)
    (gain,), encoder = ctx.network.groups()["adapter"], ctx.network.encoder
    assert gain != 1 and size == new_learner(study, "finetune").network.size() + 1
    batch, output = next(ctx.outputs(ctx.train))
    plain = ctx.network.head(encoder.model((batch.images - encoder.mean) / encoder.std))
    assert torch.allclose(output.logits, plain.logits, atol=1e-5)


def test_a_frozen_layer_that_attach_unfreezes_trains(study):
    learner = new_learner(study, with_part("graft", how="thawed"), plugins=[MEDDLERS], backbone=FROZEN)
    assert learn_task(learner).network.encoder.model.bn1.bias.any()


def test_attach_sees_and_may_change_the_pretrained_weights(study):
    weights = new_learner(study, "finetune").network.encoder.model.state_dict()
    torch.save(weights, study.folder / "weights.pt")
    methods = [{"use": "finetune", "parts": {"graft": {"how": "wrapped"}, "bystander": {"does": "weights"}}}]
    study.write(methods=methods, plugins=[MEDDLERS], backbone={"weights": "weights.pt", **FROZEN}).train()
    stored = torch.load(max(study.out.glob("checkpoints/trials/*/*.pt")))["learner"]["network"]
    assert torch.equal(stored["encoder.model.conv1.weight"], -weights["conv1.weight"])


def test_a_parts_own_parameters_are_a_group_of_the_loops_optimiser(study):
    train = {"optimizer": "sgd", "epochs": 1, "batch_size": 12, "lr": 0.1, "lr_scale": {"parts": 3}}
    learner = new_learner(study, with_part("tempered"), plugins=[MEDDLERS], train=train)
    part, slopes = learner.parts["tempered"], []
    part.before_step = lambda step: slopes.append(part.offsets.grad.clone())
    learn_task(learner)
    assert slopes[0].any() and torch.allclose(part.offsets, -0.3 * slopes[0])


def test_the_hooks_around_the_step_change_its_gradient_and_see_its_result(study):
    train = {"optimizer": "sgd", "epochs": 1, "batch_size": 12, "lr": 0.5, "clip_norm": 1.0}
    learner = new_learner(study, "finetune", train=train)
    ctx, seen = open_task(learner), []
    bias, part = ctx.network.groups()["new_classes"][1], learner.parts["cross_entropy"]
    before = bias.detach().clone()

    def replace_gradients(step):
        step.ctx.network.zero_grad()
        bias.grad = torch.tensor([3.0, 4.0])

    part.before_step, part.after_step = replace_gradients, lambda step: seen.extend([bias.detach() - before, bias.grad])
    list(TaskTraining(learner, ctx).epochs())
    assert torch.allclose(torch.stack(seen), torch.tensor([[-0.3, -0.4], [0.6, 0.8]]), atol=1e-5)


def test_progress_counts_images_so_that_a_long_phase_on_few_of_them_is_a_small_share(study):
    learner = new_learner(study, "finetune", train={"epochs": 2})
    ctx = open_task(learner)
    assert len(ctx.train) == 12
    learner.parts["cross_entropy"].phases = lambda ctx, plan: [
        *plan,
        replace(plan[0], data=ctx.train.subset(torch.arange(2)), epochs=3),
    ]
    training = TaskTraining(learner, ctx)
    assert [30 * training.share_done for _ in training.epochs()] == pytest.approx([12, 24, 26, 28, 30])


class Shift(Adapter):
    """A weight for each task, of which only the newest trains."""

    def __init__(self):
        super().__init__()
        self.shifts = torch.nn.ParameterList()

    def grow(self, classes):
        self.shifts.append(torch.nn.Parameter(torch.zeros(())))

    def trained_parameters(self):
        return [self.shifts[-1]]

    def before(self, inputs):
        self.offer("shift", sum(self.shifts))
        return inputs + sum(self.shifts)


def test_an_adapter_grows_ends_the_trunk_and_is_copied_for_the_teacher(study, monkeypatch):
    monkeypatch.setattr(CrossEntropy, "attach", lambda self, network: network.add_adapter("layer3", Shift()))
    learner = new_learner(study, "lwf", backbone={"frozen": "all"})
    first = learn_task(learner).network.groups()["adapter"][0].item()
    ctx = learn_task(learner)
    old, new = ctx.network.encoder.adapters[0].shifts
    step = next(ctx.steps(ctx.train))
    assert old == first != 0 and new != 0 and step._cached.trunk.shape[1:] == (32, 4, 4)
    assert (step.teacher.extras, step.student.extras) == ({"shift": old}, {"shift": old + new})
    assert sum("shifts" in name for name in learner.state()["network"]) == 2


def test_recorded_layers_are_the_students_and_the_teachers_own(study, monkeypatch):
    monkeypatch.setattr(CrossEntropy, "attach", lambda self, network: [*map(network.record, ["bn1", "layer[23]"])])
    learner = new_learner(study, "lwf", backbone=FROZEN)
    learn_task(learner)
    ctx, checked = open_task(learner), []

    def compare(step):
        for output, network in ((step.teacher, ctx.teacher), (step.student, copy.deepcopy(ctx.network))):
            encoder = network.encoder
            features = (step.batch.images - encoder.mean) / encoder.std
            # The ReLU after bn1 works in place.
            for name, depth in {"bn1": 2, "layer2": 5, "layer3": 6}.items():
                expected = torch.nn.Sequential(*list(encoder.model)[:depth])(features)
                checked.append(torch.allclose(output.extras[name], expected, atol=1e-4))
        return {"distance": (step.student.extras["layer2"] - step.teacher.extras["layer2"]).square().mean()}

    learner.parts["cross_entropy"].losses = compare
    list(TaskTraining(learner, ctx).epochs())
    assert checked == [True] * 24 and not ctx.network.encoder.model.layer2[0].conv1.weight.equal(
        ctx.teacher.encoder.model.layer2[0].conv1.weight
    )


def numbered(numbers, labels):
    return Images.of(torch.tensor(numbers, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 8, 8, 3).numpy(), labels)


@pytest.mark.parametrize("seed", range(3))
def test_what_the_memory_remembers_follows_its_image(seed):
    draws, memory = torch.Generator().manual_seed(seed), Memory(MemoryBudget(12, per_class=False), Framing(8, 8), False)
    for task in range(3):
        labels = 2 * task + torch.randperm(16, generator=draws) % 2
        memory.add(numbered(range(16 * task, 16 * task + 16), labels), 2 * task + 2)
        new = (memory.images.labels >= 2 * task).nonzero()[:, 0]
        memory.remember("logits", new, memory.images.pixels(new)[:, 0, 0, :1].expand(-1, task + 1))
        state, memory = memory.state_dict(), Memory(memory.budget, Framing(8, 8), False)
        memory.load_state_dict(state)
    mixed = (numbered([99], torch.tensor([-2])) + memory.images).subset(torch.randperm(13, generator=draws))
    known = torch.arange(3) <= mixed.labels[:, None] // 2
    expected = torch.where(known, mixed.pixels(torch.arange(13))[:, 0, 0, :1].float(), torch.nan)
    torch.testing.assert_close(mixed.remembered["logits"], expected, equal_nan=True)


def test_remembered_values_reach_batches_and_are_counted(study):
    learner = new_learner(study, {"use": ["pass", "replay"]})
    ctx = learn_task(learner)
    before = learner.stored_bytes()
    ctx.memory.remember("label", torch.arange(4), ctx.memory.images.labels)
    assert learner.stored_bytes() == before + 4 * 4
    batches = [ctx.sample(ctx.memory.images, 3).batch]
    learner.parts["cross_entropy"].after_step = lambda step: batches.append(step.batch)
    learn_task(learner)
    labels, remembered = (
        torch.cat(of) for of in zip(*((b.labels, b.remembered["label"]) for b in batches), strict=True)
    )
    torch.testing.assert_close(remembered, torch.where(labels < 2, labels, torch.nan), equal_nan=True)


@pytest.mark.parametrize("method", entries(), ids=lambda method: method["use"])
def test_a_recipe_without_one_of_its_parts_is_refused_or_learns(study, method):
    spec = {"train": {"epochs": 1}, "scenario": {"classes": 4, "tasks": 2}}
    for part in make_plan(study.write(methods=[method]).spec).settings[0].methods[0].parts:
        try:
            learner = new_learner(study, method | {"without": [part]}, **spec)
        except InputError:
            continue
        ctx = [learn_task(learner) for _ in range(1 if learner.trial.starts_over else 2)][-1]
        assert learner.scores(next(ctx.outputs(ctx.train))[1]).isfinite().all(), part


@pytest.mark.parametrize(
    ("method", "message"),
    [
        *(
            ({"use": use, "without": ["cross_entropy"]}, "has no loss for the first task")
            for use in ("lucir", "pass", "ncm", "si")
        ),
        (with_part("hoarder", "replay"), "rehearsal and hoarder have different memory budgets"),
        ("lora", "resnet8 is a convolutional network"),
        ({"use": "lora", "parts": {"low_rank": {"targets": ["fc?"]}}}, "needs a layer 'fc?', and resnet8 calls none"),
    ],
)
def test_what_could_not_train_is_refused_beforehand(study, method, message):
    assert message in study.write(methods=[method], plugins=[MEDDLERS]).run(status=2)
