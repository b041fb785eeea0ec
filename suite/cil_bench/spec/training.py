"""The keys under a spec's `train`, with their types and defaults. The manual explains each of them."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from cil_bench.plugin import Group, Model
from cil_bench.spec.values import Epochs, Interpolation, Optimizer, Precision, Schedule, Share, switched_section

Steps = Annotated[int, Field(gt=0, le=1_000_000)]


def _without_old_classes(scales: dict[Group, float]) -> dict[Group, float]:
    """Returns a first task's scales. It has no old classes, so methods that differ only in theirs can share it."""
    return {group: scale for group, scale in scales.items() if group != "old_classes"}


def _with_implied_schedule(values: Any) -> Any:
    """Sets `schedule: milestones` where milestones are listed, and refuses any other schedule beside them."""
    if not isinstance(values, dict) or not values.get("milestones"):
        return values
    schedule = values.get("schedule", "milestones")
    if str(schedule).strip().lower() != "milestones":
        raise ValueError(f"the schedule {schedule} ignores milestones. Set schedule: milestones, or milestones: [].")
    return {"schedule": "milestones"} | values


def _rising(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError("must be two numbers, the lower first.")
    return ends


class ResizedCrop(Model):
    """The ranges of torchvision's RandomResizedCrop: the share of the image's area, and width over height."""

    scale: Annotated[list[Annotated[float, Field(gt=0, le=1)]], AfterValidator(_rising)] = [0.08, 1.0]
    ratio: Annotated[list[PositiveFloat], AfterValidator(_rising)] = [3 / 4, 4 / 3]
    interpolation: Interpolation = "bilinear"


class Augment(Model):
    """The keys under `train.augment`, which say how training images are changed at random."""

    flip: bool = True
    crop_padding: Annotated[int, Field(ge=0, le=256)] = 0
    brightness: Annotated[float, Field(ge=0, le=1)] = 0.0
    rotation: Annotated[float, Field(ge=0, le=180)] = 0.0
    shear: Annotated[float, Field(ge=0, le=45)] = 0.0
    resized_crop: ResizedCrop | None = None
    contrast: Share = 0.0
    saturation: Share = 0.0
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    auto_augment: Literal["cifar10", "imagenet", "svhn"] | None = None
    cutout: Annotated[int, Field(ge=0, le=1024)] = 0
    cutmix: NonNegativeFloat = 0.0
    """CutMix's alpha. The share of an image that another's box replaces is drawn from Beta(alpha, alpha)."""
    mixup: NonNegativeFloat = 0.0
    """Mixup's alpha. The weight of another image in the blend is drawn from Beta(alpha, alpha)."""
    mix_probability: Share = 0.5
    """The share of the batches that are mixed. If both ways are on, each takes half of those."""

    @field_validator("resized_crop", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return switched_section(value)

    @property
    def only_flips(self) -> bool:
        """Tells whether every augmentation is off, apart perhaps from mirroring."""
        return not any(value for name, value in self if name not in ("flip", "mix_probability"))

    @property
    def views(self) -> int:
        """The number of forms in which an image is shown, if `only_flips`."""
        return 2 if self.flip else 1

    @property
    def mixes(self) -> bool:
        """Tells whether some training images are made of two, and so have two labels."""
        return bool(self.mix_probability and (self.cutmix or self.mixup))


class Restarts(Model):
    """The keys under `train.restarts`, which shape the schedule `warm_restarts` (Loshchilov and Hutter, 2017)."""

    first_epochs: PositiveInt = 1
    growth: PositiveInt = 2
    """Each cosine is so many times as long as the one before."""
    floor: Share = 0.0
    """The share of the rate towards which each cosine falls."""


class FirstTask(Model):
    """The keys under `train.first_task`, which replace those of `train` in the first task."""

    epochs: Epochs | None = None
    steps: Steps | None = None
    patience: PositiveInt | None = None
    batch_size: Annotated[int, Field(ge=2)] | None = None
    optimizer: Optimizer | None = None
    lr: PositiveFloat | None = None
    lr_scale: dict[Group, NonNegativeFloat] | None = None
    momentum: Annotated[float, Field(ge=0, lt=1)] | None = None
    weight_decay: NonNegativeFloat | None = None
    schedule: Schedule | None = None
    milestones: list[PositiveInt] | None = None
    step_epochs: PositiveInt | None = None
    step_factor: PositiveFloat | None = None
    warmup_epochs: NonNegativeInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _milestones_name_their_schedule(cls, values: Any) -> Any:
        return _with_implied_schedule(values)


class Train(Model):
    """The keys under `train`, which say how a method trains on each task."""

    epochs: Epochs = 10
    steps: Steps | None = None
    """The optimiser steps of each task, which then take the place of `epochs`."""
    online: bool = False
    """Whether each image of the stream may be read only once, in the order of arrival."""
    repeats: Annotated[int, Field(gt=0, le=1000)] = 1
    repeat_to_steps: Steps | None = None
    """A small task's images are repeated within each epoch as often as fits in this many optimiser steps."""
    patience: PositiveInt | None = None
    batch_size: Annotated[int, Field(ge=2)] = 64
    optimizer: Optimizer = "adam"
    lr: PositiveFloat = 1e-3
    lr_scale: dict[Group, NonNegativeFloat] = {}
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 0.0
    schedule: Schedule = "cosine"
    step_epochs: PositiveInt = 45
    step_factor: PositiveFloat = 0.1
    clip_norm: PositiveFloat | None = None
    augment: Augment = Augment()
    precision: Literal["auto"] | Precision = "auto"
    milestones: list[PositiveInt] = []
    restarts: Restarts = Restarts()
    keep_optimizer: bool = False
    """Whether the optimiser's moments pass from each phase and task to the next."""
    warmup_epochs: NonNegativeInt = 0
    first_task: FirstTask | None = None
    decay_scale: dict[Group, NonNegativeFloat] = {}
    compile: bool = False
    # These two concern a GPU alone.
    deterministic: bool = True
    tf32: bool = False

    @model_validator(mode="before")
    @classmethod
    def _milestones_name_their_schedule(cls, values: Any) -> Any:
        return _with_implied_schedule(values)

    @model_validator(mode="after")
    def _suits_its_schedule(self) -> Self:
        for train in (self, self.of_task(0)):
            if train.schedule == "milestones" and not train.milestones:
                raise ValueError("the schedule `milestones` needs its epochs, as in milestones: [80, 120].")
        if self.restarts != Restarts() and "warm_restarts" not in (self.schedule, self.of_task(0).schedule):
            raise ValueError("`restarts` shapes the schedule warm_restarts. Set that schedule, or remove them.")
        return self

    @property
    def validates(self) -> bool:
        """Tells whether some task stops early or waits for a plateau, for which it needs validation images."""
        return any(train.patience or train.schedule == "plateau" for train in (self.of_task(0), self.of_task(1)))

    def passes(self, images: int) -> int:
        """Returns how often one epoch goes through a task of so many images."""
        if self.repeat_to_steps is None or self.steps:
            return self.repeats
        images_in_an_epoch = self.repeat_to_steps * self.batch_size // self.epochs
        return max(self.repeats, images_in_an_epoch // max(images, 1))

    def times_shown(self, images: int) -> float:
        """Returns how often a task of so many images shows each, if it does not stop early."""
        return self.steps * self.batch_size / max(images, 1) if self.steps else self.epochs * self.passes(images)

    def step_count(self, images: int) -> int:
        """Returns the optimiser steps of a task of so many images, if it does not stop early."""
        return self.steps or self.epochs * self.steps_per_epoch(images)

    @property
    def smallest_batch(self) -> int:
        """Returns the fewest images that make an epoch's last batch. Fewer join the batch before.

        One image would give batch norm poor statistics. Online, the rate stays high to the end, where a step on a few
        images could undo the task just before it is scored.
        """
        return self.batch_size if self.online else 2

    def steps_per_epoch(self, images: int) -> int:
        """Returns the batches of one epoch over so many images."""
        full_batches, left_over = divmod(self.passes(images) * images, self.batch_size)
        return max(1, full_batches + (left_over >= self.smallest_batch))

    def epoch_count(self, images: int) -> int:
        """Returns the epochs of a task of so many images. Under a budget of steps, the last may be cut short."""
        return math.ceil(self.step_count(images) / self.steps_per_epoch(images))

    def of_task(self, task: int) -> "Train":
        """Returns the settings that hold in one task, counted from 0. They have no `first_task` of their own."""
        if task > 0:
            return self.model_copy(update={"first_task": None})
        changes = self.first_task.model_dump(exclude_none=True) if self.first_task else {}
        changes["lr_scale"] = _without_old_classes(self.lr_scale | changes.get("lr_scale", {}))
        changes["decay_scale"] = _without_old_classes(self.decay_scale)
        changes["first_task"] = None
        if "epochs" in changes:
            changes.setdefault("steps", None)
        return self.model_copy(update=changes)
