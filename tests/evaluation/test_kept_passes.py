"""A frozen backbone's passes are left out only where they would repeat."""

from collections import Counter

import pytest
import torch

from cil_bench.api import Adapter
from cil_bench.evaluation import kept_passes
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.networks.encoder import Encoder
from cil_bench.training.loop import TaskTraining
from support.learners import learn_task, new_learner, open_task
from support.recipes import entry


@pytest.fixture
def passes(monkeypatch):
    """How many images have passed through the backbone, by whether they had gradients."""
    counts, original = Counter(), Encoder.later_stages

    def counted(encoder, features):
        counts[torch.is_grad_enabled()] += len(features)
        return original(encoder, features)

    monkeypatch.setattr(Encoder, "later_stages", counted)
    return counts


def scores(evaluator, learner):
    point = learner.stream.evaluation_after(len(learner.network.tasks))
    evaluator._prepare(learner, point)
    with torch.no_grad():
        scored = [evaluator._score_task(learner, task, point.test_images(), point) for task in range(point.tasks_seen)]
    return torch.cat([each.scores for each in scored])


def passes_of_each_scoring(learner, passes, after_task=lambda: None):
    """Counts images, of which each task has 10. The scores must be those of a new evaluator."""
    evaluator, counts = Evaluator(learner.trial, learner.stream), []
    for _ in range(3):
        learn_task(learner)
        after_task()
        passes.clear()
        found = scores(evaluator, learner)
        counts.append(passes[False])
        assert torch.equal(found, scores(Evaluator(learner.trial, learner.stream), learner))
    return counts


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        # Each kind of pass that is kept is tried again on one batch of 8.
        # All images pass with prompts, and only the newest for a query.
        *((entry(recipe), [20, 20 + 10 + 8, 30 + 10 + 8]) for recipe in ("l2p", "dualprompt", "coda_prompt")),
        # The newest images pass under all adapters, and the older ones under the newest.
        *((entry(recipe), [10, 30 + 8, 50 + 2 * 8]) for recipe in ("ease", "mos")),
        (entry("aper"), [20, 20 + 2 * 8, 20 + 2 * 8]),
        (entry("ranpac_adapter") | {"parts": {"random_ridge": {"width": 8}}}, [10, 10 + 8, 10 + 8]),
        # These adapters go on training.
        (entry("ease") | {"use": "finetune", "train": {"lr_scale": {"backbone": 0}}}, [10, 20, 30]),
        (entry("l2p") | {"use": ["l2p", "lora"]}, [20, 40, 60]),
        (entry("ease") | {"train": {"lr_scale": {"backbone": 1}}}, [10, 40, 90]),
        (entry("ease") | {"backbone": entry("ease")["backbone"] | {"pool": "mean"}}, [10, 40, 90]),
    ],
)
def test_a_scoring_runs_only_the_passes_that_are_new(study, passes, method, expected):
    assert passes_of_each_scoring(new_learner(study, method), passes) == expected


class Brighter(Adapter):
    """Hands the backbone other inputs in each task."""

    shift = 0.0

    def grow(self, classes):
        self.shift += 0.1

    def deciding_tensors(self):
        return ()

    def around(self, backbone, inputs):
        return backbone(inputs + self.shift)


class BrighterInPlace(Brighter):
    def around(self, backbone, inputs):
        return backbone(inputs.add_(self.shift))


class Untruthful(Brighter):
    """Says that nothing decides its effect, which changes with every task."""

    def after(self, inputs, output):
        return output + self.shift


def hook(network):
    network.layers("norm")["norm"].register_forward_hook(lambda *call: call[2] + len(network.tasks))


def hook_beside_an_adapter(network):
    network.layers("blocks.0")["blocks.0"].register_forward_hook(lambda *call: call[2] * len(network.tasks))


def setting(network):
    network.layers("norm")["norm"].eps = 0.5


@pytest.mark.parametrize(
    "change",
    [
        hook,
        hook_beside_an_adapter,
        setting,
        lambda network: network.record("blocks.1"),
        lambda network: network.add_adapter("norm", Adapter()),
        lambda network: network.wrap_backbone(Brighter()),
        lambda network: network.wrap_backbone(BrighterInPlace()),
        lambda network: network.add_adapter("norm", Untruthful()),
    ],
)
def test_every_pass_runs_if_anything_else_has_a_say(study, passes, change):
    learner = new_learner(study, entry("ease"))
    change(learner.network)
    assert passes_of_each_scoring(learner, passes) == [10, 40, 90]


def test_a_pass_runs_again_once_an_earlier_tasks_adapter_has_changed(study, passes):
    learner = new_learner(study, entry("ease"))

    def double_a_weight():
        next(learner.network.encoder.adapters.parameters()).data.mul_(2)

    assert passes_of_each_scoring(learner, passes, double_a_weight) == [10, 40, 70 + 8]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("recipe", ["ease", "l2p"])
def test_a_real_run_saves_passes_and_changes_no_number(study, twin, passes, monkeypatch, recipe, precision):
    spec = {"methods": [entry(recipe)], "train": {"precision": precision}}
    study.write(**spec).train()
    with_kept = passes.pop(False)
    monkeypatch.setattr(kept_passes, "KEPT_BYTES", 0)
    twin.write(**spec).train()
    assert with_kept < passes[False] and study.numbers() == twin.numbers()


def test_nothing_is_kept_past_the_limit(study, passes, monkeypatch):
    monkeypatch.setattr(kept_passes, "KEPT_BYTES", 0)
    assert passes_of_each_scoring(new_learner(study, entry("ease")), passes) == [10, 40, 90]


def compare_steps_with_whole_passes(learner, passes):
    """Returns a list that gets a verdict at each step. The passes for the comparison are not counted."""
    is_equal, losses = [], learner.parts["cross_entropy"].losses

    def compared(step):
        found, counted = step.student, passes.copy()
        whole = learner.network(step.batch.images)
        passes.subtract(passes - counted)
        pairs = zip([found.embedding, *found.extras.values()], [whole.embedding, *whole.extras.values()], strict=True)
        is_equal.append(all(torch.allclose(*pair, atol=1e-5) for pair in pairs))
        return losses(step)

    learner.parts["cross_entropy"].losses = compared
    return is_equal


@pytest.mark.parametrize("recipe", ["l2p", "dualprompt", "coda_prompt"])
@pytest.mark.parametrize(
    ("train", "queries"),
    [
        ({"epochs": 4}, 2),
        ({"epochs": 4, "augment": {"flip": False}}, 1),
        ({"epochs": 4, "augment": {"crop_padding": 1}}, 4),
        ({"epochs": 1}, 1),
    ],
)
def test_training_finds_a_query_once_for_each_view(study, passes, recipe, train, queries):
    learner = new_learner(study, entry(recipe), train=train)
    ctx = open_task(learner)
    is_equal = compare_steps_with_whole_passes(learner, passes)
    list(TaskTraining(learner, ctx).epochs())
    assert is_equal and all(is_equal)
    # Each epoch looks at one image, to see that the queries still hold.
    probes = train["epochs"] if queries < train["epochs"] else 0
    assert passes == {False: queries * len(ctx.train) + probes, True: train["epochs"] * len(ctx.train)}


@pytest.mark.parametrize("backbone_rate", [0, 1])
def test_queries_follow_a_backbone_that_changes(study, backbone_rate):
    learner = new_learner(
        study, entry("l2p") | {"train": {"lr_scale": {"backbone": backbone_rate}}}, train={"epochs": 4}
    )
    ctx = open_task(learner)
    is_equal = compare_steps_with_whole_passes(learner, Counter())
    for _ in TaskTraining(learner, ctx).epochs():
        ctx.network.layers("norm")["norm"].bias.data += torch.randn(16)
    assert len(is_equal) >= 4 and all(is_equal)
    assert (("bare", True) in ctx._feeder._features.get(ctx.train, {})) == (backbone_rate == 0)


def test_a_wrapper_that_changes_its_inputs_in_place_gets_their_own_query(study):
    learner = new_learner(study, entry("l2p"), train={"epochs": 4})
    learner.network.wrap_backbone(BrighterInPlace())
    ctx = open_task(learner)
    is_equal = compare_steps_with_whole_passes(learner, Counter())
    list(TaskTraining(learner, ctx).epochs())
    assert is_equal and all(is_equal)
