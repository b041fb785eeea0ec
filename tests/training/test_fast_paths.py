"""Each economy equals its plain version. Sharing first tasks is in test_run, batch augmentation in test_data."""

import copy
from collections import Counter

import pytest
import torch

from cil_bench.networks.network import Network
from cil_bench.training import compiled, feeder, loop
from cil_bench.training.loop import TaskTraining
from cil_bench.worker import hardware
from support.learners import learn_task, new_learner, open_task
from support.studies import TRIPWIRES

FROZEN = {"frozen": ["conv1", "bn1", "layer1"]}


def test_cached_trunk_features_equal_fresh_ones(study, monkeypatch):
    learner = new_learner(study, "finetune", backbone=FROZEN)
    ctx = open_task(learner)

    def epoch():
        fresh = feeder.Feeder(learner.trial.train)
        shuffled = fresh.shuffled(ctx.train, ctx.network, torch.Generator().manual_seed(0), may_cache=True)
        return [*shuffled, *fresh.plain(ctx.train, ctx.network)]

    cached = epoch()
    monkeypatch.setattr(feeder, "FEATURE_CACHE_BYTES", 0)
    for (_, known), (batch, unknown) in zip(cached, epoch(), strict=True):
        assert unknown.trunk is None and torch.allclose(known.trunk, ctx.network.trunk(batch.images), atol=1e-4)


@pytest.mark.parametrize(
    ("method", "augment"), [("lwf", {}), ("lwf", {"crop_padding": 2}), ("lwf", {"brightness": 0.3}), ("pass", {})]
)
@pytest.mark.parametrize("backbone", [FROZEN, {}])
def test_student_and_teacher_outputs_equal_whole_forward_passes(study, method, augment, backbone):
    learner = new_learner(study, method, backbone=backbone, train={"augment": augment})
    learn_task(learner)
    ctx, checked = open_task(learner), []

    def compare(step):
        for output, network in ((step.student, copy.deepcopy(ctx.network)), (step.teacher, ctx.teacher)):
            encoder = network.encoder
            plain = network.head(encoder.model((step.batch.images - encoder.mean) / encoder.std))
            checked.append(torch.allclose(output.logits, plain.logits, atol=1e-3, rtol=1e-3))
        return {"loss": step.student.logits.square().mean()}

    learner.parts["cross_entropy"].losses = compare
    list(TaskTraining(learner, ctx).epochs())
    assert checked == [True] * 8


def test_the_student_runs_once_a_batch_and_frozen_layers_once_a_view(study, monkeypatch):
    method = {"use": ["lwf"], "parts": {"feature_distillation": {}}}
    learner = new_learner(study, method, backbone=FROZEN, train={"epochs": 5})
    learn_task(learner)
    ctx, calls = open_task(learner), Counter()
    for name in ("trunk", "feature_map"):

        def counted(network, tensor, name=name, original=getattr(Network, name)):  # noqa: B008
            calls[name, "teacher" if network is ctx.teacher else "student"] += len(tensor)
            return original(network, tensor)

        monkeypatch.setattr(Network, name, counted)
    list(TaskTraining(learner, ctx).epochs())
    assert calls == {("trunk", "student"): 2 * 12, ("feature_map", "student"): 60, ("feature_map", "teacher"): 2 * 12}


def test_resident_images_change_no_number(study, twin, monkeypatch):
    spec = {"methods": ["replay", "ewc"], "train": {"augment": {"crop_padding": 1}}}
    study.write(**spec).train()
    # Enough for some sets and not for all.
    monkeypatch.setattr(feeder, "RESIDENT_BYTES", {"cpu": 25 * 8 * 8 * 3})
    twin.write(**spec).train()
    assert study.numbers() == twin.numbers()


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
def test_a_fused_channels_last_step_equals_a_plain_one(study, optimizer):
    train = {"optimizer": optimizer, "epochs": 1, "batch_size": 12, "weight_decay": 0.1, "augment": {"flip": False}}
    learner = new_learner(study, "finetune", train=train | {"lr": 1e-3})
    ctx = open_task(learner)
    plain = copy.deepcopy(ctx.network).to(memory_format=torch.contiguous_format).train()
    batch = next(ctx.steps(ctx.train)).batch
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[optimizer]
    reference = kind(plain.parameters(), 1e-3, weight_decay=0.1, foreach=False)
    before = torch.cat([parameter.detach().flatten() for parameter in plain.parameters()])
    torch.nn.functional.cross_entropy(plain(batch.images.contiguous()).logits, batch.labels).backward()
    reference.step()
    list(TaskTraining(learner, ctx).epochs())
    expected, found = (torch.cat([p.detach().flatten() for p in n.parameters()]) - before for n in (plain, ctx.network))
    assert (found - expected).norm() < 0.05 * expected.norm()


def test_bfloat16_stays_near_float32_and_heads_stay_in_float32(study):
    learner = new_learner(study, "icicle_plus")
    ctx = learn_task(learner)
    batch, exact = next(ctx.outputs(ctx.train))
    mixed = Network(ctx.network.encoder, ctx.network.head, bfloat16=True)(batch.images)
    assert mixed.distances.dtype == torch.float32
    assert 0 < (mixed.embedding - exact.embedding).norm() < 0.03 * exact.embedding.norm()


def test_automatic_precision_is_chosen_once_per_folder(study, monkeypatch):
    study.write(train={"precision": "auto"})
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: True)
    study.run()
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: False)
    study.run("--set", "seeds=[0, 1]")
    assert study.table().precision.tolist() == ["bfloat16", "bfloat16"]
    study.run("--set", "train.precision=float32")
    assert study.table().precision.tolist() == ["float32"]


def test_emulated_bfloat16_is_announced_only_when_something_will_train_in_it(study, monkeypatch):
    def warns(*arguments):
        return "many times slower" in study.run(*arguments)

    study.write(train={"precision": "auto"})
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: True)
    assert not warns()
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: False)
    assert not warns()
    assert warns("--set", "seeds=[0, 1]")
    assert not warns("--set", "train.precision=float32")


def test_running_out_of_memory_gives_advice_and_the_others_finish(study):
    greedy = {"use": "lwf", "parts": {"fault": {"kind": "memory"}}}
    assert "out of memory. Lower train.batch_size" in study.write(methods=[greedy, "ewc"], plugins=[TRIPWIRES]).run(
        status=1
    )
    assert study.table().status.tolist() == ["failed", "finished"]


def test_the_next_trial_takes_over_a_frozen_trunks_features_unless_they_would_differ(study, monkeypatch):
    calls, trunk = [], Network.trunk
    monkeypatch.setattr(Network, "trunk", lambda network, images: calls.append(1) or trunk(network, images))

    def features(change=lambda ctx: ctx.train):
        ctx = open_task(new_learner(study, "finetune", backbone=FROZEN))
        images = change(ctx)
        calls.clear()
        served = list(feeder.Feeder(study.trials()[0].train).plain(images, ctx.network))
        assert all(torch.equal(known.trunk, trunk(ctx.network, batch.images)) for batch, known in served)
        return len(calls)

    def other_weights(ctx):
        ctx.network.encoder.model.bn1.running_mean += 1
        return ctx.train

    assert [features(), features()] == [2, 0]
    assert features(other_weights) == features(lambda ctx: ctx.train.subset(torch.arange(len(ctx.train)).flip(0))) == 2


@pytest.mark.parametrize("method", ["lwm", "agem"])
def test_compiled_steps_equal_plain_ones(study, twin, monkeypatch, method):
    """Through the tracing and the derived backward pass. Generating kernels needs a compiler, and takes a minute."""
    monkeypatch.setattr(compiled, "BACKEND", "aot_eager")
    sizes, compiling = [], loop.compiled_feature_map
    monkeypatch.setattr(
        loop, "compiled_feature_map", lambda net, x, graphs: sizes.append(len(x)) or compiling(net, x, graphs)
    )
    settings = {"methods": [method], "scenario": {"tasks": 2}}
    plain = twin.write(**settings).train().records()[method, 0]
    assert not sizes
    fast = study.write(train={"compile": True}, **settings).train().records()[method, 0]
    assert set(sizes) == {8} and fast.trial.key != plain.trial.key
    for found, expected in zip(fast.steps, plain.steps, strict=True):
        assert found.losses == [pytest.approx(epoch, rel=1e-3) for epoch in expected.losses]
