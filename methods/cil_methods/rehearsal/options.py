from collections.abc import Mapping
from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from cil_bench.plugin import MemoryBudget, PartOptions
from cil_methods.classification.options import CrossEntropyOptions

DEFAULT_PER_CLASS = 20
KEEPER = "keeper of stored images"


class MemoryOptions(PartOptions):
    role = KEEPER

    per_class: PositiveInt | None = None
    total: PositiveInt | None = None

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.per_class and self.total:
            raise ValueError("per_class and total are two ways to state the budget. Keep one.")
        return self

    def memory_budget(self) -> MemoryBudget:
        return MemoryBudget(self.total or self.per_class or DEFAULT_PER_CLASS, per_class=not self.total)


class RehearsalOptions(MemoryOptions):
    """Stores images of every class, and mixes them into later tasks."""

    name = "rehearsal"
    implementation = "cil_methods.rehearsal.rehearsal:Rehearsal"
    order = -2
    first_task = False

    selection: Literal["herding", "random"] = "herding"

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        loss = parts.get(CrossEntropyOptions.name)
        if isinstance(loss, CrossEntropyOptions) and loss.classes == "task":
            return "trains on old classes, which the loss leaves out. Set `parts: {cross_entropy: {classes: seen}}`."
        return None


class MemoryOnlyOptions(MemoryOptions):
    """GDumb: stores random images of every class, and at each step trains a new network on nothing else."""

    name = "memory_only"
    implementation = "cil_bench.api:Part"
    starts_over = "memory"


class AllImagesOptions(PartOptions):
    """The upper bound: at each step, trains a new network on all images of all classes so far."""

    name = "all_images"
    implementation = "cil_bench.api:Part"
    role = KEEPER
    starts_over = "all"


PARTS = (RehearsalOptions, MemoryOnlyOptions, AllImagesOptions)
