"""Scores a learner on every task so far. Parts are shown one batch of outputs at a time, without labels."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from cil_bench.data.images import Images
from cil_bench.errors import DivergedError
from cil_bench.evaluation.iou import mean_iou
from cil_bench.evaluation.results import TaskScore
from cil_bench.spec.schema import Train
from cil_bench.training.feeder import Feeder
from cil_bench.training.learner import Learner


class Evaluator:
    def __init__(self, images_of: Callable[[int], Images], train: Train) -> None:
        self._images_of = cache(images_of)
        self._feeder = Feeder(train)
        self.reference_maps: list[Tensor] = []
        """For each task, the maps of each image's own class's prototypes, as they were when the task was learned."""

    @torch.no_grad()
    def evaluate(self, learner: Learner) -> list[TaskScore]:
        learner.network.eval()
        for part in learner.parts.values():
            part.eval()
        return [self._score(learner, task, classes) for task, classes in enumerate(learner.network.tasks)]

    def _score(self, learner: Learner, task: int, classes: range) -> TaskScore:
        network, images = learner.network, self._images_of(task)
        batch_scores, maps = [], []
        for batch, known in self._feeder.plain(images, network):
            output = network(batch.images) if known.trunk is None else network.after_trunk(known.trunk)
            batch_scores.append(learner.scores(output))
            if output.similarities is not None:
                maps.append(output.similarities[torch.arange(len(batch.labels)), batch.labels])
        scores = torch.cat(batch_scores).cpu()
        if not scores.isfinite().all():
            raise DivergedError(f"the class scores are not finite after task {len(network.tasks)}. Lower train.lr.")

        iou, constant_maps = None, 0
        if maps and task < len(self.reference_maps):
            iou, constant_maps = mean_iou(self.reference_maps[task].to(network.device), torch.cat(maps))
        elif maps:
            self.reference_maps.append(torch.cat(maps).cpu())

        within_task = images.labels - classes.start

        def per_class(counted: Tensor) -> list[int]:
            return counted.bincount(minlength=len(classes)).tolist()

        return TaskScore(
            images=per_class(within_task),
            correct=per_class(within_task[scores.argmax(1) == images.labels]),
            correct_task_aware=per_class(within_task[scores[:, classes.start : classes.stop].argmax(1) == within_task]),
            iou=iou,
            constant_maps=constant_maps,
        )
