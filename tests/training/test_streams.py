"""Methods train and are scored correctly on hand-made streams, in which classes return or a task brings none."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from cil_bench.api import Head, Output
from cil_bench.base.errors import InputError
from cil_bench.data.image_store import ImageStore, MappedStore
from cil_bench.data.images import ImageArray, Images
from cil_bench.data.stream import EvaluationPoint, LabelledIds, Stream, Task
from cil_bench.data.trial_stream import stream_of
from cil_bench.evaluation.metrics import summarise
from cil_bench.plugin import HeadOptions, Plugin
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Component
from cil_bench.worker.task_runner import TaskRunner
from cil_methods.heads.options import LinearOptions
from support.reaching import reachable_images

NAMES = "abcde"
FIRST = range(4)
SECOND = range(4, 8)
START = {"a": FIRST, "b": FIRST, "c": FIRST}
# For each task, the files that it has of each class.
PLANS = {
    "a class returns": [START, {"a": SECOND, "d": FIRST, "e": FIRST}],
    "no new class": [START, {"a": range(4, 6), "c": SECOND}],
    "both": [
        START,
        {"b": SECOND, "c": SECOND},
        {"a": SECOND, "d": FIRST},
        {"d": SECOND},
    ],
}
every_plan = pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
CPU = torch.device("cpu")
# An epoch is one step on unaugmented images, so its losses follow from the weights before it.
TRAIN = {"epochs": 2, "batch_size": 32, "optimizer": "sgd", "lr": 0.02, "augment": {"flip": False, "crop_padding": 0}}


def file_ids(split, label, rows):
    """The ids that the class-incremental stream's store gives to some of a class's files."""
    return LabelledIds.of_class(MappedStore.ids(2 * label + (split == "test"), np.array(rows)), label)


def hand_made(store, plan):
    tasks = []
    seen = 0
    for files in plan:
        train = LabelledIds.joined([file_ids("train", NAMES.index(name), rows) for name, rows in files.items()])
        new_labels = range(seen, max(seen, train.labels.max() + 1))
        tasks.append(Task(train, LabelledIds.joined([]), new_labels))
        seen = new_labels.stop
    test = LabelledIds.joined([file_ids("test", label, range(5)) for label in range(seen)])
    points = [EvaluationPoint(number, lambda: test) for number in range(1, len(plan) + 1)]
    return Stream(store, NAMES[:seen], tasks, points)


def runner_for(study, method, plan, **spec):
    (trial,) = study.write(methods=[method], train=TRAIN, **spec).trials()
    stream = hand_made(stream_of(trial).store, plan)
    return TaskRunner(trial, Catalogue.installed(), CPU, stream=stream)


def learned_tasks(runner, watch=lambda training: None):
    """Yields each task's training once it has ended, and its evaluation. Every task starts from the stored state."""
    evaluator = runner.evaluator()
    state = None
    for task in range(len(runner.stream.tasks)):
        learner = runner.learner_for_task(state, task)
        training = runner.open_task(learner, task)
        watch(training)
        list(training.epochs())
        training.end()
        state = runner.state_of(learner)
        yield training, evaluator.evaluate(runner.learner(state, task + 1), runner.stream.evaluation_after(task + 1))


def read(pictures, split, files):
    """Images as the network takes them, and their labels, straight from the files."""
    pairs = [(name, row) for name, rows in files.items() for row in rows]
    pixels = np.stack([Image.open(pictures / split / name / f"{row}.png") for name, row in pairs])
    return as_input(torch.from_numpy(pixels)), torch.tensor([NAMES.index(name) for name, _ in pairs])


def as_input(pixels):
    return pixels.permute(0, 3, 1, 2) / 255


def held(memory):
    return as_input(memory.images.pixels(torch.arange(len(memory.images)))), memory.images.labels


def as_set(images, labels):
    return {(image.numpy().tobytes(), int(label)) for image, label in zip(images, labels, strict=True)}


def logits_in_training(network, images):
    return copy.deepcopy(network).train()(images).logits


def cross_entropy_among(classes, logits, labels):
    own = logits[torch.arange(len(labels)), labels]
    return (logits[:, classes].logsumexp(1) - own).mean()


def shared_weights(network):
    return list(network.encoder.model.parameters())


def fisher_of(network, images):
    """The squared gradient of the mean log-probability of the predicted classes, with the batch's own statistics."""
    network = copy.deepcopy(network).requires_grad_().train()
    loss = -network(images).logits.log_softmax(1).amax(1).mean()
    return [gradient.square() for gradient in torch.autograd.grad(loss, shared_weights(network))]


def assert_scored_by(predict, evaluation, stream, pictures):
    """Every class seen is reported once, under the task that brought it, with the counts that `predict` gives."""
    for task, score in zip(stream.tasks, evaluation.tasks, strict=False):
        correct = []
        for label in task.new_labels:
            scores = predict(read(pictures, "test", {NAMES[label]: range(5)})[0])
            correct.append(int((scores.argmax(1) == label).sum()))
        # Knowing the task says nothing where classes return.
        assert (score.images, score.correct, score.correct_task_aware) == ([5] * len(correct), correct, [])


@every_plan
@pytest.mark.parametrize("method", ["finetune", "replay", "lwf", "ewc"])
def test_each_steps_losses_and_each_evaluation_are_those_worked_out_from_the_files(study, pictures, method, plan):
    runner = runner_for(study, method, plan)
    expected = []
    last_network = None
    fisher = None

    def work_out_losses(step):
        task = step.ctx.task
        images, labels = read(pictures, "train", plan[task])
        rivals = sorted(set(labels.tolist()))
        if method == "replay" and task:
            stored_images, stored_labels = held(step.ctx.memory)
            images = torch.cat([images, stored_images])
            labels = torch.cat([labels, stored_labels])
        logits = logits_in_training(step.ctx.network, images)
        if method == "replay" or len(rivals) == 1:
            rivals = list(range(logits.shape[1]))
        losses = {"cross_entropy": cross_entropy_among(rivals, logits, labels)}
        if method == "lwf" and task:
            targets = (last_network(images).logits / 2).softmax(1)
            losses["logit_distillation"] = -(targets * (logits[:, : targets.shape[1]] / 2).log_softmax(1)).sum(1).mean()
        if method == "ewc" and task:
            triples = zip(fisher, shared_weights(step.ctx.network), shared_weights(last_network), strict=True)
            losses["fisher_penalty"] = 5000 / 2 * sum((each * (now - then) ** 2).sum() for each, now, then in triples)
        expected.append({name: loss.item() for name, loss in losses.items()})

    def watch(training):
        expected.clear()
        training.learner.parts["cross_entropy"].before_step = work_out_losses

    for task, (training, evaluation) in enumerate(learned_tasks(runner, watch)):
        assert len(expected) == 2 and training.losses == [pytest.approx(each, rel=2e-3) for each in expected]
        last_network = copy.deepcopy(training.ctx.network).eval()
        new = fisher_of(last_network, read(pictures, "train", plan[task])[0])
        fisher = [(now + before) / 2 for now, before in zip(new, fisher or [0] * len(new), strict=True)]
        assert len(evaluation.tasks) == task + 1
        assert_scored_by(lambda images: last_network(images).logits, evaluation, runner.stream, pictures)  # noqa: B023


@every_plan
def test_replay_gives_a_returning_class_one_tasks_share_of_newly_herded_images(study, pictures, plan):
    stored = {}
    for files, (training, _) in zip(plan, learned_tasks(runner_for(study, "replay", plan)), strict=True):
        for name, rows in files.items():
            new = read(pictures, "train", {name: rows})[0]
            unit = functional.normalize(training.ctx.network(new).embedding)
            first = (unit - unit.mean(0)).norm(dim=1).argmin()
            errors = ((unit + unit[first]) / 2 - unit.mean(0)).norm(dim=1).index_fill(0, first, torch.inf)
            herded = new[[int(first), int(errors.argmin())]]
            # A class has two places. In the second task the new images get one, and later their share is under one.
            stored[name] = torch.cat([stored.get(name, new[:0])[: training.ctx.task], herded])[:2]
        labels = torch.arange(len(stored)).repeat_interleave(2)
        assert as_set(*held(training.ctx.memory)) == as_set(torch.cat(list(stored.values())), labels)


@every_plan
@pytest.mark.parametrize("budget", [{"total": 6}, {"per_class": 2}], ids=["total", "per class"])
def test_derpp_replays_each_stored_image_against_logits_that_it_once_had(study, pictures, plan, budget):
    runner = runner_for(study, {"use": "derpp", "parts": {"dark_replay": budget}}, plan)
    shown = {}
    expected = []

    def work_out_losses(step):
        ctx = step.ctx
        part = ctx._parts[-1]
        images, labels = read(pictures, "train", plan[ctx.task])
        logits = logits_in_training(ctx.network, images)
        losses = {"cross_entropy": functional.cross_entropy(logits, labels)}
        if part._rows:
            # A replayed batch is larger than the reservoir, so it has every stored image once.
            stored = part._images.subset(torch.tensor(part._rows))
            stored_images = as_input(stored.pixels(torch.arange(len(stored))))
            now = logits_in_training(ctx.network, stored_images)
            errors = []
            for image, label, of_image, kept in zip(stored_images, stored.labels, now, part.logits, strict=True):
                kept = kept[~kept.isnan()]
                earlier = shown[image.numpy().tobytes(), int(label)]
                assert any(len(then) == len(kept) and torch.allclose(then, kept, atol=1e-4) for then in earlier)
                errors.append(of_image[: len(kept)] - kept)
            losses["dark_logits"] = 0.3 * torch.cat(errors).square().mean()
            losses["replay"] = 0.5 * functional.cross_entropy(now, stored.labels)
        for image, label, of_image in zip(images, labels, logits, strict=True):
            shown.setdefault((image.numpy().tobytes(), int(label)), []).append(of_image.detach())
        expected.append({name: loss.item() for name, loss in losses.items()})

    def watch(training):
        expected.clear()
        training.learner.parts["cross_entropy"].before_step = work_out_losses

    for training, evaluation in learned_tasks(runner, watch):
        ctx = training.ctx
        assert training.losses == [pytest.approx(each, rel=2e-3) for each in expected]
        assert 0 < len(ctx.memory.images) <= budget.get("total", 2 * ctx.classes.stop)
        assert_scored_by(lambda images: ctx.network(images).logits, evaluation, runner.stream, pictures)  # noqa: B023


@every_plan
def test_ncm_scores_by_the_mean_of_all_a_classs_images_so_far(study, pictures, plan):
    runner = runner_for(study, "ncm", plan)
    rows_seen = {}
    evaluations = []
    for files, (training, evaluation) in zip(plan, learned_tasks(runner), strict=True):
        for name, rows in files.items():
            rows_seen[name] = [*rows_seen.get(name, []), *rows]
        network = training.ctx.network
        images, labels = read(pictures, "train", rows_seen)
        embeddings = network(images).embedding
        means = torch.stack([embeddings[labels == label].mean(0) for label in range(len(rows_seen))])
        torch.testing.assert_close(training.learner.estimated_means(), means)

        def cosines(images, network=network, means=means):
            return torch.cosine_similarity(network(images).embedding[:, None], means, dim=2)

        assert_scored_by(cosines, evaluation, runner.stream, pictures)
        evaluations.append(evaluation.tasks)
    accuracies = [[count / 5 for task in tasks for count in task.correct] for tasks in evaluations]
    metrics = summarise(evaluations)
    assert metrics["avg_inc_acc"] == pytest.approx(np.mean([np.mean(each) for each in accuracies]))
    assert metrics["final_acc"] == pytest.approx(np.mean(accuracies[-1])) and metrics["final_acc_top5"] == 1


class SpellingOptions(HeadOptions):
    name = "spelling"
    implementation = "Spelling"
    needs_disjoint_tasks = False


class Spelling(Head):
    """Adds a number that it reads from each class's name to that class's logit, as a text encoder would."""

    def __init__(self, options, channels):
        super().__init__()
        self.layer = nn.Linear(channels, 1)
        self.new_names = []

    def grow(self, classes):
        self.new_names.append(self.class_names[-classes:])

    def task_parameters(self, task):
        return ()

    def forward(self, feature_map):
        embedding = feature_map.mean((2, 3))
        return Output(self.layer(embedding) + torch.tensor([ord(name) for name in self.class_names]), embedding)


def test_a_head_and_parts_read_the_names_of_the_classes_seen_and_of_no_others(study):
    plain = runner_for(study, "finetune", PLANS["both"])
    catalogue = Catalogue.installed()
    catalogue.add(Plugin(heads=[SpellingOptions]))
    trial = plain.trial.changed(head=Component(name="spelling", version="1", options={}))
    tasks = list(learned_tasks(TaskRunner(trial, catalogue, CPU, stream=plain.stream)))
    contexts = [training.ctx for training, _ in tasks]
    assert ["".join(ctx.class_names) for ctx in contexts] == ["abc", "abc", "abcd", "abcd"]
    assert [(ctx.returning_classes, list(ctx.classes)) for ctx in contexts[1:]] == [([1, 2], []), ([0], [3]), ([3], [])]
    assert contexts[-1].network.head.new_names == [("a", "b", "c"), ("d",)]
    # A restored head knows the names too, and so always predicts the last letter.
    correct = [[count for task in evaluation.tasks for count in task.correct] for _, evaluation in tasks]
    assert correct == [[0, 0, 5], [0, 0, 5], [0, 0, 0, 5], [0, 0, 0, 5]]


def test_a_task_without_new_classes_has_only_old_classes_weights(study):
    *_, (training, _) = learned_tasks(runner_for(study, "finetune", PLANS["both"]))
    groups = training.ctx.network.groups()
    assert not groups["new_classes"] and [len(weight) for weight in groups["old_classes"]] == [3, 3, 1, 1]


@pytest.mark.parametrize(
    ("plan", "reason"),
    [("a class returns", "class 'a' returns in task 2"), ("no new class", "task 2 brings no new class")],
)
def test_a_method_that_needs_disjoint_tasks_is_refused_with_the_reason(study, plan, reason):
    with pytest.raises(InputError, match=f"{reason}, and these need .*: attention_distillation. Drop"):
        runner_for(study, "lwm", PLANS[plan]).learner()


def test_a_plugin_needs_disjoint_tasks_unless_it_says_otherwise_itself():
    class Derived(LinearOptions):
        name = "derived"

    assert Derived.needs_disjoint_tasks and HeadOptions.needs_disjoint_tasks and not LinearOptions.needs_disjoint_tasks


@pytest.mark.parametrize("method", ["lwf", "replay"])
def test_a_part_reaches_no_other_tasks_images_of_a_class_that_returns(study, pictures, method):
    plan = PLANS["both"]

    def watch(training):
        ctx = training.ctx
        files = plan[ctx.task].items()
        allowed = {Image.open(pictures / "train" / name / f"{n}.png").tobytes() for name, rows in files for n in rows}
        if method == "replay" and ctx.task:
            stored = ctx.memory.images
            allowed |= {image.numpy().tobytes() for image in stored.pixels(torch.arange(len(stored)))}
        assert reachable_images(ctx) == allowed

    assert len(list(learned_tasks(runner_for(study, method, plan), watch))) == len(plan)


class FileRows:
    """Decodes files when it is indexed."""

    def __init__(self, files):
        self.files = files
        self.shape = (len(files), 8, 8, 3)

    def __len__(self):
        return len(self.files)

    def __getitem__(self, rows):
        return np.stack([self[row] for row in rows]) if np.ndim(rows) else np.array(Image.open(self.files[rows]))


class DecodingStore(ImageStore):
    has_uncropped = False

    def __init__(self, root, framing):
        self.root = root
        self.framing = framing

    def select(self, ids, labels):
        places = [divmod(each, 2**32) for each in ids.tolist()]
        files = [self.root / ("train", "test")[file % 2] / NAMES[file // 2] / f"{row}.png" for file, row in places]
        return Images._in(replace(ImageArray.of(FileRows(files)), ids=ids), labels, self.framing)


def test_a_store_that_decodes_on_demand_gives_the_same_numbers(study, pictures):
    mapped = runner_for(study, "replay", PLANS["both"])
    store = DecodingStore(pictures, mapped.trial.framing)
    decoding = TaskRunner(mapped.trial, Catalogue.installed(), CPU, stream=replace(mapped.stream, store=store))
    for first, second in zip(learned_tasks(mapped), learned_tasks(decoding), strict=True):
        assert first[0].losses == second[0].losses and first[1] == second[1]


@pytest.mark.parametrize(
    ("labels", "new_labels"), [([0, 2], range(2)), ([0, 1], range(1)), ([1], range(1, 2)), ([0], range(2))]
)
def test_labels_must_be_numbered_as_they_first_appear(labels, new_labels):
    task = Task(LabelledIds(np.arange(len(labels)), np.array(labels)), LabelledIds.joined([]), new_labels)
    with pytest.raises(ValueError, match="Number the labels as they first appear"):
        Stream(None, NAMES[: new_labels.stop], [task], [])
