"""Scores a model that the suite knows only as a function from images to class scores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import Any

import torch
from torch import Tensor, nn

from cil_bench.base.errors import InputError
from cil_bench.commands.outside.task import NormalisedImages
from cil_bench.data.stream import Stream
from cil_bench.evaluation.counting import NO_CLASSES, confusion_counts, task_score
from cil_bench.evaluation.plugin_metrics import Meters

Model = Callable[[Tensor], Any]

_BATCH_SIZE = 64


class OutsideScorer:
    """Measures after each task what the suite's own evaluator does, as far as that needs nothing but the scores."""

    def __init__(self, stream: Stream, has_own_classes: bool, mean: Tensor, std: Tensor, meters: Meters) -> None:
        self._stream = stream
        self._has_own_classes = has_own_classes
        self._mean = mean
        self._std = std
        self._meters = meters

    def measure(self, model: Model, tasks_seen: int) -> dict[str, Any]:
        """Returns the measured fields of the `ResultAfterTask` after so many tasks."""
        stream = self._stream
        sets = {task: stream.images(task, "test") for task in range(tasks_seen) if stream.scored_labels(task)}
        images = reduce(add, sets.values())
        new_labels = [task.new_labels for task in stream.tasks[:tasks_seen]]
        scores = self._scores(model, NormalisedImages(images, self._mean, self._std), new_labels[-1].stop)

        task_scores = [NO_CLASSES] * tasks_seen
        by_task = scores.split([len(own) for own in sets.values()])
        for (task, own), of_task in zip(sets.items(), by_task, strict=True):
            task_scores[task] = task_score(of_task, own.labels, stream.scored_labels(task), self._has_own_classes)
        is_last = tasks_seen == len(stream.tasks)
        return {
            "tasks": task_scores,
            "confusion": confusion_counts(images.labels, scores.argmax(1)) if is_last else [],
            "metrics": self._meters.measure(scores, images.labels, new_labels, are_logits=True),
        }

    @torch.no_grad()
    def _scores(self, model: Model, images: NormalisedImages, classes_seen: int) -> Tensor:
        """Returns the (images, classes seen) scores, in the images' order."""
        # The model gets the classes mixed. A batch of one class would give it away, as through batch norm.
        order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
        batches = []
        with _ready_to_predict(model) as device:
            for indices in order.split(_BATCH_SIZE):
                returned = model(images._batch(indices).to(device))
                batches.append(self._checked(returned, len(indices), classes_seen))
        return torch.cat(batches)[order.argsort()]

    def _checked(self, returned: Any, images: int, classes_seen: int) -> Tensor:
        """Returns a batch's scores of the classes seen, on the CPU, or refuses what cannot be such scores."""
        expected = f"task.evaluate needs scores of shape ({images}, {classes_seen}) for {images} images"
        try:
            scores = torch.as_tensor(returned).cpu().float()
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{expected}, and the model returned a {type(returned).__name__}.") from None
        if scores.shape not in [(images, classes_seen), (images, len(self._stream.class_names))]:
            raise InputError(f"{expected} and the classes seen, and the model returned {tuple(scores.shape)}.")
        scores = scores[:, :classes_seen]
        # A model may rule a class out with a score of minus infinity.
        if not scores.amax(1).isfinite().all():
            raise InputError("the model's scores are not finite, so its training has diverged.")
        return scores


@contextmanager
def _ready_to_predict(model: Model) -> Iterator[torch.device]:
    """Keeps a torch module in evaluation mode within the block, and yields the device on which it needs its images."""
    if not isinstance(model, nn.Module):
        yield torch.device("cpu")
        return
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield next(model.parameters(), torch.empty(0)).device
    finally:
        for module, mode in modes.items():
            module.training = mode
