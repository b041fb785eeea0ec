"""Runs a stored network on an image, and breaks a class's score down by prototype."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from cil_bench.base.errors import InputError, suggestion
from cil_bench.data.augmentation.batches import Draws, to_images
from cil_bench.evaluation.explanation_size import predicts_by_logits
from cil_bench.networks.head import PrototypeHead
from cil_bench.predicting.choice import Chosen
from cil_bench.predicting.learners import stored_learner
from cil_bench.predicting.pixels import framed_pixels
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.source_images import load_source_image

Cell = tuple[int, int]
"""A row and column of the feature map."""


@dataclass(frozen=True)
class Reason:
    name: str
    similarities: np.ndarray
    cell: Cell
    points: float
    share: float
    """Of the sum of all prototypes' absolute points."""
    source: np.ndarray | None
    source_cell: Cell | None
    """`None` if the prototype was never projected."""


@dataclass(frozen=True)
class Explanation:
    model: str
    pixels: np.ndarray
    explained: str
    ranking: list[tuple[str, float]]
    """The classes and their scores, best first."""
    points: float
    offset: float
    reasons: list[Reason]

    @property
    def verdict(self) -> str:
        classes = [name for name, _ in self.ranking]
        place = classes.index(self.explained) + 1
        standing = "is predicted" if place == 1 else f"comes {place} of {len(classes)}"
        offset = f", {self.offset:+.2f} as its task's offset" if abs(self.offset) >= 0.005 else ""
        return f"{self.explained} {standing}: {self.points:.2f} points from prototypes{offset}"


@torch.no_grad()
def explain(chosen: Chosen, catalogue: Catalogue, image: Path, class_name: str | None, top: int) -> Explanation:
    """Of the predicted class, unless another is named."""
    trial = chosen.trial
    names = trial.class_names[: trial.task_labels[chosen.step - 1].stop]
    if class_name is not None and class_name not in names:
        raise InputError(f"--class {class_name}: not taught by step {chosen.step}. {suggestion(class_name, names)}")
    pixels = framed_pixels(image, trial)
    learner = stored_learner(chosen, catalogue, torch.device("cpu"))
    head = learner.network.head
    assert isinstance(head, PrototypeHead), "A head that provides prototypes must be a PrototypeHead."
    # The negative image shows whether the parts add more to the logits than a constant for each class.
    output = learner.network(to_images(torch.from_numpy(np.stack([pixels, 255 - pixels])), Draws()))
    scores = learner.scores(output)
    offsets = scores - output.logits
    if not predicts_by_logits(offsets):
        raise InputError(f"{chosen.row.method} does not predict by its prototypes, so they explain nothing.")

    label = int(scores[0].argmax()) if class_name is None else names.index(class_name)
    points = head.contributions(output, label)[0]
    assert output.similarities is not None
    reasons = []
    for index in points.abs().flatten().argsort(descending=True, stable=True)[: min(top, int(points.count_nonzero()))]:
        owner, slot = divmod(int(index), points.shape[1])
        similarities = output.similarities[0, owner, slot].numpy()
        source, row, column = head.sources[owner, slot].tolist()
        reasons.append(
            Reason(
                name=f"{names[owner]} #{slot + 1}",
                similarities=similarities,
                cell=divmod(int(similarities.argmax()), similarities.shape[1]),
                points=float(points[owner, slot]),
                share=float(points[owner, slot] / points.abs().sum()),
                source=load_source_image(chosen.storage, chosen.key, _step_that_taught(chosen, owner), source),
                source_cell=(row, column) if source >= 0 else None,
            )
        )
    return Explanation(
        model=f"{chosen.row.title}, seed {chosen.row.seed}, after task {chosen.step}",
        pixels=pixels,
        explained=names[label],
        ranking=sorted(zip(names, scores[0].tolist(), strict=True), key=lambda pair: -pair[1]),
        points=float(points.sum()),
        offset=float(offsets[0, label]),
        reasons=reasons,
    )


def _step_that_taught(chosen: Chosen, label: int) -> int:
    if chosen.trial.starts_over:
        return chosen.step
    return next(step for step, labels in enumerate(chosen.trial.task_labels, 1) if label in labels)
