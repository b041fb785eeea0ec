"""Turns class scores into the counts of right answers that the records store."""

import torch
from torch import Tensor

from cil_bench.evaluation.results import TaskScore

NO_CLASSES = TaskScore(images=[], correct=[], correct_task_aware=[])
"""The score of a task that brought no class."""


def count_by_class(labels: Tensor, is_counted: Tensor, classes: range) -> list[int]:
    """Returns for each of the `classes` how many of its images are counted. Both tensors are (images,)."""
    return (labels[is_counted] - classes.start).bincount(minlength=len(classes)).tolist()


def task_score(scores: Tensor, labels: Tensor, classes: range, has_own_classes: bool) -> TaskScore:
    """Counts the right answers in the (images, classes seen) `scores` of one task's `classes`.

    Only if every task `has_own_classes` does knowing the task narrow an image's class down.
    """
    task_aware_predictions = classes.start + scores[:, classes.start : classes.stop].argmax(1)
    correct_task_aware = count_by_class(labels, task_aware_predictions == labels, classes)
    top5 = scores.topk(min(5, scores.shape[1])).indices
    return TaskScore(
        images=count_by_class(labels, torch.ones_like(labels, dtype=torch.bool), classes),
        correct=count_by_class(labels, scores.argmax(1) == labels, classes),
        correct_task_aware=correct_task_aware if has_own_classes else [],
        correct_top5=count_by_class(labels, (top5 == labels[:, None]).any(1), classes),
    )


def confusion_counts(labels: Tensor, predictions: Tensor) -> list[list[int]]:
    """Returns a row for each pair of a true and a predicted label that occurs: the two labels, and their count."""
    pairs, counts = torch.stack([labels, predictions], 1).unique(dim=0, return_counts=True)
    return torch.cat([pairs, counts[:, None]], 1).tolist()
