"""Runs a stored network on an image, and breaks a class's score down by prototype."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from cil_bench.base.errors import InputError, suggestion
from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.evaluation.explanation_size import predicts_by_logits
from cil_bench.networks.head import PrototypeHead
from cil_bench.predicting.find_model import ChosenModel
from cil_bench.predicting.learners import stored_learner
from cil_bench.predicting.pixels import framed_pixels
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.source_images import load_source_image

# A row and a column of the feature map.
Cell = tuple[int, int]
# A smaller offset would be printed as 0.00.
_LEAST_OFFSET_SHOWN = 0.005


@dataclass(frozen=True)
class Reason:
    """What one prototype adds to the score of the class that is explained.

    Attributes:
        name: The prototype's class and its number in that class, as in `Blue_Jay #3`.
        similarities: Its similarity to each cell of the image's feature map, of shape (rows, columns).
        cell: The cell to which it is most similar.
        points: What it adds to the score.
        share: Its points, divided by the sum of all prototypes' absolute points.
        source: The training image onto which it was projected, if that was kept.
        source_cell: Its cell in that image, or `None` if it was never projected.
    """

    name: str
    similarities: np.ndarray
    cell: Cell
    points: float
    share: float
    source: np.ndarray | None
    source_cell: Cell | None


@dataclass(frozen=True)
class Explanation:
    """One class's score for one image, broken down by prototype.

    Attributes:
        model: The model's description, for a heading.
        pixels: The image, as the network saw it.
        explained: The name of the class whose score is broken down.
        ranking: All classes with their scores, best first.
        points: What all prototypes together add to the score.
        offset: The rest of the score, which the method's parts add for the class's task.
        reasons: The prototypes that count most, in order.
    """

    model: str
    pixels: np.ndarray
    explained: str
    ranking: list[tuple[str, float]]
    points: float
    offset: float
    reasons: list[Reason]

    @property
    def verdict(self) -> str:
        """A sentence that says where the class ranks, and what makes up its score."""
        classes = [name for name, _ in self.ranking]
        place = classes.index(self.explained) + 1
        standing = "is predicted" if place == 1 else f"comes {place} of {len(classes)}"
        offset = f", {self.offset:+.2f} as its task's offset" if abs(self.offset) >= _LEAST_OFFSET_SHOWN else ""
        return f"{self.explained} {standing}: {self.points:.2f} points from prototypes{offset}"


@torch.no_grad()
def explain(chosen: ChosenModel, catalogue: Catalogue, image: Path, class_name: str | None, top: int) -> Explanation:
    """Explains the score of `class_name`, or of the predicted class, by the `top` prototypes that count most."""
    trial = chosen.trial
    names = chosen.class_names
    if class_name is not None and class_name not in names:
        problem = f"--class {class_name}: not taught by step {chosen.after_task}."
        raise InputError(f"{problem} {suggestion(class_name, names)}")
    pixels = framed_pixels(image, trial)
    learner = stored_learner(chosen, catalogue, torch.device("cpu"))
    head = learner.network.head
    assert isinstance(head, PrototypeHead), "A head that provides prototypes must be a PrototypeHead."
    # The negative image shows whether the parts add more to the logits than a constant for each class.
    with_negative = torch.from_numpy(np.stack([pixels, 255 - pixels]))
    output = learner.network(to_images(with_negative, Draws()))
    scores = learner.scores(output)
    offsets = scores - output.logits
    if learner.predicting_part is not None or not predicts_by_logits(offsets):
        raise InputError(f"{chosen.row.method} does not predict by its prototypes, so they explain nothing.")

    label = int(scores[0].argmax()) if class_name is None else names.index(class_name)
    # `points` has a row for each class that owns prototypes, and a column for each of its prototypes.
    points = head.contributions(output, label)[0]
    assert output.similarities is not None
    reasons = []
    strongest_first = points.abs().flatten().argsort(descending=True, stable=True)
    reason_count = min(top, int(points.count_nonzero()))
    for index in strongest_first[:reason_count]:
        owner, slot = divmod(int(index), points.shape[1])
        similarities = output.similarities[0, owner, slot].numpy()
        source, row, column = head.sources[owner, slot].tolist()
        source_task = _task_that_taught(chosen, owner)
        reasons.append(
            Reason(
                name=f"{names[owner]} #{slot + 1}",
                similarities=similarities,
                cell=divmod(int(similarities.argmax()), similarities.shape[1]),
                points=float(points[owner, slot]),
                share=float(points[owner, slot] / points.abs().sum()),
                source=load_source_image(chosen.storage, chosen.key, source_task, source),
                source_cell=(row, column) if source >= 0 else None,
            )
        )
    return Explanation(
        model=f"{chosen.row.title}, seed {chosen.row.seed}, after task {chosen.after_task}",
        pixels=pixels,
        explained=names[label],
        ranking=sorted(zip(names, scores[0].tolist(), strict=True), key=lambda pair: -pair[1]),
        points=float(points.sum()),
        offset=float(offsets[0, label]),
        reasons=reasons,
    )


def _task_that_taught(chosen: ChosenModel, label: int) -> int:
    """Returns the task, counted from 1, in which the class's prototypes were projected onto training images."""
    if chosen.trial.starts_over:
        return chosen.after_task
    return next(task for task, labels in enumerate(chosen.trial.task_labels, 1) if label in labels)
