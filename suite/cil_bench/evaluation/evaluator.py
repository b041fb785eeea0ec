"""Scores a learner on every task so far. Parts are shown one batch of outputs at a time, without labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from cil_bench.data.images import Batch, Images
from cil_bench.errors import DivergedError
from cil_bench.evaluation.drift import DriftProbe, class_means
from cil_bench.evaluation.explanation_size import explanation_sizes, predicted_points, predicts_by_logits
from cil_bench.evaluation.flops import prediction_flops
from cil_bench.evaluation.iou import Overlap, bounded, overlap
from cil_bench.evaluation.results import Example, MeanDrift, TaskScore
from cil_bench.networks.head import Output, PrototypeHead
from cil_bench.spec.trial import Trial
from cil_bench.training.feeder import Feeder
from cil_bench.training.learner import Learner

GALLERY_CLASSES = 3


@dataclass(frozen=True)
class Evaluation:
    tasks: list[TaskScore]
    drift: MeanDrift | None
    confusion: list[list[int]]
    flops: int | None


class Evaluator:
    def __init__(self, images_of: Callable[[int], Images], trial: Trial) -> None:
        self._images_of, self._trial = cache(images_of), trial
        self._feeder = Feeder(trial.train)
        self._reference_maps: list[Tensor] = []
        """For each task, the maps of each image's own class's prototypes, as they were when the task was learned."""
        self._drift = DriftProbe()

    def state(self) -> dict[str, Any]:
        return {"reference_maps": self._reference_maps, "drift": self._drift.state}

    def load(self, state: dict[str, Any]) -> None:
        self._reference_maps, self._drift.state = state["reference_maps"], state["drift"]

    @torch.no_grad()
    def evaluate(self, learner: Learner, step: int) -> Evaluation:
        """After `step` tasks."""
        learner.seed("evaluation", step)
        self._feeder.extractor = learner.extractor
        learner.network.eval()
        for part in learner.parts.values():
            part.eval()
        tasks, predictions, embeddings = zip(*(self._score(learner, task, step) for task in range(step)), strict=True)
        labels = torch.cat([self._images_of(task).labels for task in range(step)])
        is_last = step == len(self._trial.tasks)
        drift, confusion, flops = None, [], None
        if (estimated := learner.estimated_means()) is not None and not self._trial.starts_over:
            upcoming = None if is_last else self._true_means(learner, step)
            drift = self._drift.measure(estimated.cpu(), torch.cat(embeddings), labels, upcoming)
        if is_last and self._trial.scored_on == "test":
            pairs, counts = torch.stack([labels, torch.cat(predictions)], 1).unique(dim=0, return_counts=True)
            confusion = torch.cat([pairs, counts[:, None]], 1).tolist()
            size, device = self._trial.image_size, learner.network.device
            flops = prediction_flops(learner, torch.full((1, 3, size, size), 0.5, device=device))
        return Evaluation(list(tasks), drift, confusion, flops)

    def _outputs(self, learner: Learner, task: int) -> Iterator[tuple[Batch, Output]]:
        network = learner.network
        for batch, cached in self._feeder.plain(self._images_of(task), network):
            if cached.stored is not None:
                yield batch, network.head(cached.stored)
            else:
                yield batch, network(batch.images) if cached.trunk is None else network.after_trunk(cached.trunk)

    def _true_means(self, learner: Learner, task: int) -> Tensor:
        embeddings = torch.cat([output.embedding for _, output in self._outputs(learner, task)])
        return class_means(embeddings.cpu(), self._images_of(task).labels)

    def _score(self, learner: Learner, task: int, step: int) -> tuple[TaskScore, Tensor, Tensor]:
        """Also returns each image's predicted label and embedding."""
        images, classes = self._images_of(task), self._trial.task_labels[task]
        batch_scores, embeddings, maps, variants = [], [], [], defaultdict(list)
        head, offsets, sizes = learner.network.head, [], []
        for batch, output in self._outputs(learner, task):
            embeddings.append(output.embedding)
            batch_scores.append(learner.scores(output))
            if isinstance(head, PrototypeHead) and step == len(self._trial.tasks):
                offsets.append(batch_scores[-1] - output.logits)
                sizes.append(explanation_sizes(predicted_points(head, output, batch_scores[-1].argmax(1))))
            for name, variant in learner.variants(output).items():
                variants[name].append(variant.argmax(1))
            # A network that starts over has new prototypes at every step, so there is nothing to compare.
            if output.similarities is not None and not self._trial.starts_over:
                maps.append(bounded(output.similarities[torch.arange(len(batch.labels)), batch.labels]))
        scores = torch.cat(batch_scores).cpu()
        if not scores.isfinite().all():
            untrained = "This method trains nothing, so check its options and the backbone's weights."
            advice = untrained if learner.never_trains else "Lower train.lr."
            raise DivergedError(f"the class scores are not finite after task {step}. {advice}")

        def per_class(predicted: Tensor) -> list[int]:
            return (images.labels[predicted == images.labels] - classes.start).bincount(minlength=len(classes)).tolist()

        is_in_top5 = (scores.topk(min(5, scores.shape[1])).indices == images.labels[:, None]).any(1)
        stability, examples = self._compare(task, torch.cat(maps), images.labels) if maps else (Overlap(), [])
        is_explained = bool(sizes) and predicts_by_logits(torch.cat(offsets))
        score = TaskScore(
            images=per_class(images.labels),
            correct=per_class(scores.argmax(1)),
            correct_task_aware=per_class(classes.start + scores[:, classes.start : classes.stop].argmax(1)),
            correct_top5=per_class(torch.where(is_in_top5, images.labels, -1)),
            correct_by_variant={name: per_class(torch.cat(batches).cpu()) for name, batches in variants.items()},
            iou=stability.iou,
            iou_chance=stability.chance,
            constant_maps=stability.constant_maps,
            examples=examples,
            explanation_size=class_means(torch.cat(sizes).cpu().double(), images.labels).tolist()
            if is_explained
            else [],
        )
        return score, scores.argmax(1), torch.cat(embeddings).cpu()

    def _compare(self, task: int, maps: Tensor, labels: Tensor) -> tuple[Overlap, list[Example]]:
        is_new = task == len(self._reference_maps)
        if is_new:
            self._reference_maps.append(maps.cpu())
        reference = self._reference_maps[task].to(maps.device)
        shown = labels.unique()[:GALLERY_CLASSES].tolist() if task == 0 and self._trial.scored_on == "test" else []
        examples = [_example(reference, maps, labels, label) for label in shown]
        return Overlap() if is_new else overlap(reference, maps, labels), examples


def _example(reference: Tensor, maps: Tensor, labels: Tensor, label: int) -> Example:
    """Chosen by what was known when the class was taught, so no method's later drift can sway the choice."""
    image = int((labels == label).nonzero()[0])
    prototype = int(reference[image].amax((1, 2)).argmax())
    then, now = reference[image, prototype], maps[image, prototype]
    return Example(
        label=label,
        prototype=prototype,
        similarities=[[float(f"{value:.5g}") for value in row] for row in now.tolist()],
        iou=overlap(then[None, None], now[None, None], labels[:1]).iou,
    )
