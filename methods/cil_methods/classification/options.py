"""The names and options of the classification losses, and of rotations as extra labels."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import PositiveFloat

from cil_bench.plugin import PartOptions
from cil_methods.frozen.options import NoTrainingOptions
from cil_methods.heads.options import CLASS_WEIGHTS


class CrossEntropyOptions(PartOptions):
    """Cross-entropy over the current task's classes, or over all classes seen."""

    name = "cross_entropy"
    implementation = "cil_methods.classification.cross_entropy:CrossEntropy"
    needs_disjoint_tasks = False
    version = 2
    later_options = frozenset({"classes"})

    # FACIL's choice without stored images: old classes are then not pushed down by every batch.
    classes: Literal["task", "seen"] = "task"
    temperature: PositiveFloat = 1.0

    def caution(self, tasks: Sequence[Sequence[int]], parts: Mapping[str, PartOptions]) -> str | None:
        never_trains = NoTrainingOptions.name in parts
        starts_over = any(part.starts_over for part in parts.values())
        if not self._has_later_task_of_one_class(tasks) or never_trains or starts_over:
            return None
        return "In a task of one class the cross-entropy is over all classes seen, or nothing would be learnt."

    def _has_later_task_of_one_class(self, tasks: Sequence[Sequence[int]]) -> bool:
        return self.classes == "task" and any(len(task) == 1 for task in tasks[1:])


class RotationsOptions(PartOptions):
    """PASS's self-supervision: each quarter turn of a class is a label of its own."""

    name = "rotations"
    implementation = "cil_methods.classification.rotations:Rotations"
    first_task_loss = False
    needs = (CLASS_WEIGHTS,)

    per_image: Literal[1, 4] = 4
    later_tasks: bool = True


class UprightOptions(PartOptions):
    """The base of the parts that read the labels themselves, and so cannot be combined with `rotations`."""

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        turns = RotationsOptions.name
        return f"cannot train on the labels of {turns}. Use `without: [{turns}]`." if turns in parts else None


class NeighbourhoodLossOptions(UprightOptions):
    """PODNet: the loss of neighbourhood component analysis, in place of cross-entropy."""

    name = "neighbourhood_loss"
    implementation = "cil_methods.rehearsal.podnet:NeighbourhoodLoss"


PARTS = (CrossEntropyOptions, RotationsOptions, NeighbourhoodLossOptions)
