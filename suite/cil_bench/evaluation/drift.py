"""Measures how well a method tracks its old classes' mean embeddings as the network changes.

The analyses are those of drift fusion's supplement (Toldo and Ozay, 2022, section 3.2). They need old classes' images,
so no part could make them.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.evaluation.results import MeanDrift

TEMPERATURE = 0.1
# The paths of at most this many of the first task's classes are recorded.
PATH_CLASSES = 4


class Entropies(NamedTuple):
    """The three quantities of the supplement's figure 9, each averaged over the classes.

    Attributes:
        of_classes: The entropy of an image's distribution over the class means (equation 5).
        cross_entropy: That distribution's cross-entropy with the image's label.
        of_images: The entropy of a class mean's distribution over the images (equation 6).
    """

    of_classes: float
    cross_entropy: float
    of_images: float


def class_means(values: Tensor, labels: Tensor) -> Tensor:
    """Returns the mean of each class's rows of (images, …) `values`, by rising label."""
    return torch.stack([values[labels == label].mean(0) for label in labels.unique()])


def relation_change(old_before: Tensor, new_before: Tensor, old_after: Tensor, new_after: Tensor) -> float:
    """Returns how much a task changed the distances from old to new classes' means, on average (figure 4).

    All four are (classes, features). Distances are relative to their average, so a uniform scaling is no change.
    """
    before = _relative_distances(old_before, new_before)
    after = _relative_distances(old_after, new_after)
    return float((after - before).abs().mean())


def entropies(embeddings: Tensor, labels: Tensor, means: Tensor) -> Entropies:
    """Returns how sharply the (classes, features) `means` tell the (images, features) `embeddings` apart."""
    logits = -_distances(embeddings, means) / TEMPERATURE
    entropy_by_image = torch.special.entr(logits.softmax(1)).sum(1)
    cross_entropy_by_image = functional.cross_entropy(logits, labels, reduction="none")
    entropy_by_class = torch.special.entr(logits.softmax(0)).sum(0)
    return Entropies(
        of_classes=float(class_means(entropy_by_image, labels).mean()),
        cross_entropy=float(class_means(cross_entropy_by_image, labels).mean()),
        of_images=float(entropy_by_class.mean()),
    )


def in_a_plane(points: Tensor) -> Tensor:
    """Projects (…, features) points onto their two axes of most variance, and returns (…, 2)."""
    centred = points - points.flatten(0, -2).mean(0)
    axes = torch.linalg.svd(centred.flatten(0, -2), full_matrices=False).Vh[:2]
    return centred @ axes.T


def _distances(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first.double(), second.double())


def _relative_distances(first: Tensor, second: Tensor) -> Tensor:
    distances = _distances(first, second)
    return distances / distances.mean().clamp(min=1e-12)


class DriftMeter:
    """Compares a method's estimated class means with the true ones, from one task to the next.

    Its `state` is empty at first. After a task it holds these, which are (classes, features) but for the last:

    | Key | Holds |
    |---|---|
    | `estimated`, `true` | the means of all classes so far |
    | `unmoved` | each class's estimated mean as it was when the class was taught |
    | `upcoming` | the true means of the next task's classes, before it is learned |
    | `path` | (first classes, tasks, 2, features): the true and the estimated mean after every task |
    """

    def __init__(self) -> None:
        self.state: dict[str, Tensor] = {}

    def measure(
        self, estimated: Tensor, embeddings: Tensor, labels: Tensor, upcoming: Tensor | None
    ) -> MeanDrift | None:
        """Returns the old classes' drift, or `None` after the first task. It must be called after every task.

        `embeddings` and `labels` are those of the test images of all classes so far. `upcoming` has the true means of
        the next task's classes, and is `None` after the last task.
        """
        before = self.state
        true = class_means(embeddings, labels)
        self.state = _next_state(before, estimated, true, upcoming)
        if not before:
            return None
        unmoved = before["unmoved"]
        old_classes = len(unmoved)
        estimated_old = estimated[:old_classes]
        true_old = true[:old_classes]
        true_new = true[old_classes:]
        is_old = labels < old_classes
        sharpness = entropies(embeddings[is_old], labels[is_old], estimated_old)
        return MeanDrift(
            distance=(estimated_old - true_old).norm(dim=1).tolist(),
            unmoved_distance=(unmoved - true_old).norm(dim=1).tolist(),
            cosine=torch.cosine_similarity(estimated_old, true_old).tolist(),
            unmoved_cosine=torch.cosine_similarity(unmoved, true_old).tolist(),
            relation_change=relation_change(before["estimated"], before["upcoming"], estimated_old, true_new),
            true_relation_change=relation_change(before["true"], before["upcoming"], true_old, true_new),
            class_entropy=sharpness.of_classes,
            class_cross_entropy=sharpness.cross_entropy,
            image_entropy=sharpness.of_images,
            paths=in_a_plane(self.state["path"]).flatten(2).tolist() if upcoming is None else [],
        )


def _next_state(
    before: dict[str, Tensor], estimated: Tensor, true: Tensor, upcoming: Tensor | None
) -> dict[str, Tensor]:
    """Returns a `DriftMeter`'s state after one more task."""
    path_classes = len(before["path"]) if before else PATH_CLASSES
    point = torch.stack([true[:path_classes], estimated[:path_classes]], 1)[:, None]
    unmoved = before["unmoved"] if before else estimated[:0]
    return {
        "unmoved": torch.cat([unmoved, estimated[len(unmoved) :]]),
        "estimated": estimated.clone(),
        "true": true,
        "upcoming": true[:0] if upcoming is None else upcoming,
        "path": torch.cat([before["path"], point], 1) if before else point,
    }
