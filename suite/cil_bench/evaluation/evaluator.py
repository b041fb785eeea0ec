"""Scores a learner at a point of the stream. Parts are shown one batch of outputs at a time, without labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cil_bench.base.errors import DivergedError
from cil_bench.data.images import Batch, Images
from cil_bench.data.stream import EvaluationPoint, LabelledIds, Stream
from cil_bench.evaluation.counting import NO_CLASSES, confusion_counts, count_by_class, task_score
from cil_bench.evaluation.drift import DriftMeter, class_means
from cil_bench.evaluation.explanation_size import explanation_sizes, predicted_points, predicts_by_logits
from cil_bench.evaluation.flops import prediction_flops
from cil_bench.evaluation.iou import Overlap, bounded, overlap
from cil_bench.evaluation.kept_passes import KeptPasses
from cil_bench.evaluation.plugin_metrics import Meters
from cil_bench.evaluation.results import Example, MeanDrift, Measurement, TaskScore
from cil_bench.networks.head import Output, PrototypeHead
from cil_bench.spec.trial import Trial
from cil_bench.training.feeder import Feeder
from cil_bench.training.learner import Learner

# The gallery of explanations follows this many of the first task's classes.
GALLERY_CLASSES = 3


@dataclass(frozen=True)
class Evaluation:
    """All that is measured at one point of the stream. `ResultAfterTask` explains the fields."""

    tasks: list[TaskScore]
    drift: MeanDrift | None
    confusion: list[list[int]]
    flops: int | None
    metrics: dict[str, Measurement]


class _TestSet(NamedTuple):
    """The images that are scored of the classes which one task brought, and the ids that they were selected by."""

    ids: np.ndarray
    images: Images


@dataclass
class _Readings:
    """What a learner gave for a set of images. Each list has a tensor for each batch, or is empty if not measured."""

    scores: list[Tensor] = field(default_factory=list)
    embeddings: list[Tensor] = field(default_factory=list)
    predictions_by_variant: dict[str, list[Tensor]] = field(default_factory=lambda: defaultdict(list))
    own_class_maps: list[Tensor] = field(default_factory=list)
    scores_minus_logits: list[Tensor] = field(default_factory=list)
    explanation_sizes: list[Tensor] = field(default_factory=list)


class _Scored(NamedTuple):
    """A task's score, and each of its images' true label, class scores and embedding, on the CPU."""

    score: TaskScore
    labels: Tensor
    scores: Tensor
    embeddings: Tensor


class Evaluator:
    """Evaluates one trial's learners at the points of its stream, in order.

    Every class is reported under the task in which it first appeared, however often it returns. In a domain
    stream, each task reports its own domain. Between points the evaluator keeps what later ones are compared with, so
    its `state` goes into checkpoints.

    Args:
        sample: Chooses which of a task's test images to score. By default all are scored.
        meters: The plug-ins' metrics. By default none is measured.
    """

    def __init__(
        self,
        trial: Trial,
        stream: Stream,
        sample: Callable[[Images], Images] | None = None,
        meters: Meters | None = None,
    ) -> None:
        self._trial = trial
        self.stream = stream
        self._sample = sample
        self._meters = meters
        self._feeder = Feeder(trial.train)
        self.kept_passes = KeptPasses()
        self._test_sets: dict[int, _TestSet] = {}
        # For each task, the maps of each image's own class's prototypes, as they were when the task was learned.
        self._reference_maps: list[Tensor] = []
        self._drift = DriftMeter()

    def state(self) -> dict[str, Any]:
        return {"reference_maps": self._reference_maps, "drift": self._drift.state}

    def load(self, state: dict[str, Any]) -> None:
        self._reference_maps = state["reference_maps"]
        self._drift.state = state["drift"]

    @torch.no_grad()
    def evaluate(self, learner: Learner, point: EvaluationPoint) -> Evaluation:
        """Scores a learner that has come to this point of the stream."""
        self._prepare(learner, point)
        test = point.test_images()
        by_task = [self._score_task(learner, task, test, point) for task in range(point.tasks_seen)]
        with_classes = [scored for scored in by_task if scored is not None]
        labels = torch.cat([scored.labels for scored in with_classes])
        scores = torch.cat([scored.scores for scored in with_classes])

        drift = None
        estimated_means = learner.estimated_means()
        if estimated_means is not None and self._measures_change:
            embeddings = torch.cat([scored.embeddings for scored in with_classes])
            upcoming = self._next_tasks_means(learner, point)
            drift = self._drift.measure(estimated_means.cpu(), embeddings, labels, upcoming)

        confusion = []
        flops = None
        if self._is_last(point) and self._trial.scored_on == "test":
            confusion = confusion_counts(labels, scores.argmax(1))
            size = self._trial.image_size
            grey_image = torch.full((1, 3, size, size), 0.5, device=learner.network.device)
            flops = prediction_flops(learner, grey_image)

        metrics = {}
        if self._meters:
            tasks = [task.new_labels for task in self.stream.tasks[: point.tasks_seen]]
            metrics = self._meters.measure(scores, labels, tasks, learner.scores_are_logits)

        task_scores = [scored.score if scored else NO_CLASSES for scored in by_task]
        return Evaluation(task_scores, drift, confusion, flops, metrics)

    @torch.no_grad()
    def accuracy_within_task(self, learner: Learner, task: int, labels_seen: list[int]) -> float:
        """Returns the mean accuracy over the classes seen, for a learner whose head has outputs for others too."""
        point = self.stream.evaluation_after(task + 1)
        self._prepare(learner, point)
        test = point.test_images()
        candidates = torch.tensor(labels_seen)
        accuracies = []
        for scored_task in range(task + 1):
            if labels := [label for label in labels_seen if label in self.stream.scored_labels(scored_task)]:
                images = self._test_set(scored_task, test)
                batches = [learner.scores(output) for _, output in self._outputs(learner, images)]
                scores = _finite_scores(batches, learner, point)
                is_right = candidates[scores[:, candidates].argmax(1)] == images.labels
                accuracies += [is_right[images.labels == label].double().mean().item() for label in labels]
        return fmean(accuracies)

    def _prepare(self, learner: Learner, point: EvaluationPoint) -> None:
        learner.seed("evaluation", point.tasks_seen)
        self._feeder.extractor = learner.extractor
        self.kept_passes.begin_evaluation(learner)
        learner.network.eval()
        for part in learner.parts.values():
            part.eval()

    def _is_last(self, point: EvaluationPoint) -> bool:
        return point is self.stream.evaluations[-1]

    @property
    def _tasks_have_own_classes(self) -> bool:
        """Whether knowing an image's task would narrow down its class. A stream cut to its first task may look so."""
        return self.stream.is_disjoint and self._trial.stream == "class"

    @property
    def _measures_change(self) -> bool:
        """Whether class means and explanations are compared with those from when their class was taught.

        That needs one network that lives through all tasks, and classes that are each taught once.
        """
        return not self._trial.starts_over and self._tasks_have_own_classes

    def _test_set(self, task: int, test: LabelledIds) -> Images:
        """Returns those of the `test` images that are scored under `task`."""
        classes = self.stream.scored_labels(task)
        wanted = self.stream.scored_images(task, test)
        # The feeder caches features by set, so a set is kept for as long as the points ask for the same images.
        if task not in self._test_sets or not np.array_equal(self._test_sets[task].ids, wanted.ids):
            if lacking := sorted(set(classes) - set(wanted.labels.tolist())):
                raise ValueError(f"The stream has no image on which to score '{self.stream.class_names[lacking[0]]}'.")
            images = self.stream.store.select(wanted.ids, torch.tensor(wanted.labels))
            self._test_sets[task] = _TestSet(wanted.ids, self._sample(images) if self._sample else images)
        return self._test_sets[task].images

    def _outputs(self, learner: Learner, images: Images) -> Iterator[tuple[Batch, Output]]:
        """Yields each batch with the output that predicts, computed from the latest stage that is cached."""
        network = learner.network
        recalls = self.kept_passes.recalls(images)
        for (batch, cached), recall in zip(self._feeder.plain(images, network), recalls, strict=False):
            if learner.predicting_part is not None:
                yield batch, learner.output_for(batch.images)
            elif cached.stored is not None:
                yield batch, network.head(cached.stored)
            else:
                with network.encoder.recalling(recall):
                    output = network(batch.images) if cached.trunk is None else network.after_trunk(cached.trunk)
                yield batch, output

    def _next_tasks_means(self, learner: Learner, point: EvaluationPoint) -> Tensor | None:
        """Returns the true mean embeddings of the classes that come next, or `None` after the last task."""
        next_task = point.tasks_seen
        if next_task == len(self.stream.tasks):
            return None
        images = self._test_set(next_task, self.stream.evaluation_after(next_task + 1).test_images())
        embeddings = torch.cat([output.embedding for _, output in self._outputs(learner, images)])
        return class_means(embeddings.cpu(), images.labels)

    def _read(self, learner: Learner, images: Images, point: EvaluationPoint) -> _Readings:
        """Runs the learner on the images, and keeps no more of its outputs than the measures need."""
        head = learner.network.head
        readings = _Readings()
        for batch, output in self._outputs(learner, images):
            readings.embeddings.append(output.embedding)
            scores = learner.scores(output)
            readings.scores.append(scores)
            if isinstance(head, PrototypeHead) and self._is_last(point) and learner.predicting_part is None:
                readings.scores_minus_logits.append(scores - output.logits)
                readings.explanation_sizes.append(explanation_sizes(predicted_points(head, output, scores.argmax(1))))
            for name, variant in learner.variants(output).items():
                readings.predictions_by_variant[name].append(variant.argmax(1))
            if output.similarities is not None and self._measures_change:
                of_own_class = output.similarities[torch.arange(len(batch.labels)), batch.labels]
                readings.own_class_maps.append(bounded(of_own_class))
        return readings

    def _score_task(self, learner: Learner, task: int, test: LabelledIds, point: EvaluationPoint) -> _Scored | None:
        """Scores the classes that are reported under `task`. Returns `None` if there are none."""
        classes = self.stream.scored_labels(task)
        if not classes:
            return None
        images = self._test_set(task, test)
        labels = images.labels
        readings = self._read(learner, images, point)
        scores = _finite_scores(readings.scores, learner, point)
        correct_by_variant = {
            name: count_by_class(labels, torch.cat(batches).cpu() == labels, classes)
            for name, batches in readings.predictions_by_variant.items()
        }
        stability = Overlap()
        examples: list[Example] = []
        if readings.own_class_maps:
            stability, examples = self._compare(task, torch.cat(readings.own_class_maps), labels)
        besides_counts = {
            "correct_by_variant": correct_by_variant,
            "iou": stability.iou,
            "iou_chance": stability.chance,
            "constant_maps": stability.constant_maps,
            "examples": examples,
            "explanation_size": _explanation_size_by_class(readings, labels),
        }
        score = task_score(scores, labels, classes, self._tasks_have_own_classes).model_copy(update=besides_counts)
        return _Scored(score, labels, scores, torch.cat(readings.embeddings).cpu())

    def _compare(self, task: int, maps: Tensor, labels: Tensor) -> tuple[Overlap, list[Example]]:
        """Compares a task's maps with its first ones, which it keeps, and picks the gallery's examples."""
        is_first_time = task == len(self._reference_maps)
        if is_first_time:
            self._reference_maps.append(maps.cpu())
        reference = self._reference_maps[task].to(maps.device)
        examples = []
        if task == 0 and self._trial.scored_on == "test":
            shown_labels = labels.unique()[:GALLERY_CLASSES].tolist()
            examples = [_example(reference, maps, labels, label) for label in shown_labels]
        stability = Overlap() if is_first_time else overlap(reference, maps, labels)
        return stability, examples


def _finite_scores(batches: list[Tensor], learner: Learner, point: EvaluationPoint) -> Tensor:
    """Joins the batches' scores on the CPU, or ends the trial if any is NaN or infinite."""
    scores = torch.cat(batches).cpu()
    if not scores.isfinite().all():
        untrained = "This method trains nothing, so check its options and the backbone's weights."
        advice = untrained if learner.never_trains else "Lower train.lr."
        raise DivergedError(f"the class scores are not finite after task {point.tasks_seen}. {advice}")
    return scores


def _explanation_size_by_class(readings: _Readings, labels: Tensor) -> list[float]:
    """Returns each class's mean explanation size, or nothing unless the prototypes are what the method predicts by."""
    if not readings.explanation_sizes or not predicts_by_logits(torch.cat(readings.scores_minus_logits)):
        return []
    sizes = torch.cat(readings.explanation_sizes).cpu().double()
    return class_means(sizes, labels).tolist()


def _example(reference: Tensor, maps: Tensor, labels: Tensor, label: int) -> Example:
    """Returns the present map of the prototype that first fired most strongly on the class's first image.

    It is chosen by what was known when the class was taught, so no method's later drift can sway the choice.
    """
    image = int((labels == label).nonzero()[0])
    prototype = int(reference[image].amax((1, 2)).argmax())
    then = reference[image, prototype]
    now = maps[image, prototype]
    return Example(
        label=label,
        prototype=prototype,
        similarities=[_to_five_digits(row) for row in now.tolist()],
        iou=overlap(then[None, None], now[None, None], labels[:1]).iou,
    )


def _to_five_digits(values: list[float]) -> list[float]:
    return [float(f"{value:.5g}") for value in values]
