"""The analyses of drift fusion's supplement (Toldo and Ozay, 2022, section 3.2). They need old classes' images."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.evaluation.results import MeanDrift

TEMPERATURE = 0.1
PATH_CLASSES = 4


def class_means(embeddings: Tensor, labels: Tensor) -> Tensor:
    return torch.stack([embeddings[labels == label].mean(0) for label in labels.unique()])


def relation_change(old_before: Tensor, new_before: Tensor, old_after: Tensor, new_after: Tensor) -> float:
    """Figure 4: the mean change of the distances from old to new class means, each relative to their average."""
    before = _distances(old_before, new_before)
    after = _distances(old_after, new_after)
    return float((after / after.mean().clamp(min=1e-12) - before / before.mean().clamp(min=1e-12)).abs().mean())


def entropies(embeddings: Tensor, labels: Tensor, means: Tensor) -> tuple[float, float, float]:
    """Figure 9, averaged over classes: the entropy and cross-entropy of equation 5, and the entropy of equation 6."""
    logits = -_distances(embeddings, means) / TEMPERATURE
    entropy = torch.special.entr(logits.softmax(1)).sum(1)
    cross_entropy = functional.cross_entropy(logits, labels, reduction="none")
    return (
        float(class_means(entropy, labels).mean()),
        float(class_means(cross_entropy, labels).mean()),
        float(torch.special.entr(logits.softmax(0)).sum(0).mean()),
    )


def in_a_plane(points: Tensor) -> Tensor:
    """(…, features) to (…, 2), on the two axes of most variance."""
    centred = points - points.flatten(0, -2).mean(0)
    return centred @ torch.linalg.svd(centred.flatten(0, -2), full_matrices=False).Vh[:2].T


def _distances(first: Tensor, second: Tensor) -> Tensor:
    return torch.cdist(first.double(), second.double())


class DriftMeter:
    def __init__(self) -> None:
        self.state: dict[str, Tensor] = {}

    def measure(
        self, estimated: Tensor, embeddings: Tensor, labels: Tensor, upcoming: Tensor | None
    ) -> MeanDrift | None:
        """Call it after every step, with all classes so far, and with the next task's true means if there is one."""
        before = self.state
        true = class_means(embeddings, labels)
        unmoved = before.get("unmoved", estimated[:0])
        old = len(unmoved)
        shown = len(before["path"]) if before else PATH_CLASSES
        point = torch.stack([true[:shown], estimated[:shown]], 1)[:, None]
        self.state = {
            "unmoved": torch.cat([unmoved, estimated[old:]]),
            "estimated": estimated.clone(),
            "true": true,
            "upcoming": true[:0] if upcoming is None else upcoming,
            "path": torch.cat([before["path"], point], 1) if before else point,
        }
        if not before:
            return None
        of_old = entropies(embeddings[labels < old], labels[labels < old], estimated[:old])
        return MeanDrift(
            distance=(estimated - true)[:old].norm(dim=1).tolist(),
            unmoved_distance=(unmoved - true[:old]).norm(dim=1).tolist(),
            cosine=torch.cosine_similarity(estimated[:old], true[:old]).tolist(),
            unmoved_cosine=torch.cosine_similarity(unmoved, true[:old]).tolist(),
            relation_change=relation_change(before["estimated"], before["upcoming"], estimated[:old], true[old:]),
            true_relation_change=relation_change(before["true"], before["upcoming"], true[:old], true[old:]),
            class_entropy=of_old[0],
            class_cross_entropy=of_old[1],
            image_entropy=of_old[2],
            paths=in_a_plane(self.state["path"]).flatten(2).tolist() if upcoming is None else [],
        )
