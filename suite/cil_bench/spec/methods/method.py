"""A method with everything decided: its head, parts, backbone and training."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

from cil_bench.plugin import HeadOptions, Options, PartOptions, StartsOver
from cil_bench.spec.schema import Backbone, Memory, Recipe
from cil_bench.spec.training import Train


@dataclass(frozen=True)
class Method:
    label: str
    head: HeadOptions
    parts: dict[str, PartOptions]
    train: Train
    backbone: Backbone
    recipes: list[Recipe]
    ours: bool
    """Proposed by this project, and by no paper."""
    memory: Memory | None
    """Its budget of stored images, if it stores any."""
    validates: bool
    """Whether its training or one of its parts reads validation images."""

    @property
    def components(self) -> dict[str, Options]:
        """Its head and then its parts, by name."""
        return {self.head.name: self.head, **self.parts}

    @property
    def starts_over(self) -> StartsOver | None:
        return next((part.starts_over for part in self.parts.values() if part.starts_over), None)

    @property
    def trains(self) -> bool:
        return not any(part.prevents_training(self.backbone.pretrained) for part in self.parts.values())

    @property
    def crops_at_random(self) -> bool:
        return self.trains and self.train.augment.resized_crop is not None

    def lacks(self, layers: Sequence[str]) -> tuple[str, str] | None:
        """A head's or part's name, and a pattern of its that none of a backbone's `layers` match."""
        wanted = ((options.name, name) for options in self.components.values() for name in options.layers())
        return next(((owner, pattern) for owner, pattern in wanted if not fnmatch.filter(layers, pattern)), None)

    @property
    def track(self) -> str:
        return "bound" if self.starts_over == "all" else "exemplars" if self.memory else "exemplar_free"
