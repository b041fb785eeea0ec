"""The keys under `train`."""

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

from cil_bench.plugin import Group, Model, added
from cil_bench.spec.values import Epochs, Interpolation, Optimizer, Precision, Schedule, Share, switched


def _with_schedule(values: Any) -> Any:
    if not isinstance(values, dict) or not values.get("milestones"):
        return values
    if str(schedule := values.get("schedule", "milestones")).strip().lower() != "milestones":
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
    flip: bool = True
    crop_padding: Annotated[int, Field(ge=0, le=256)] = 0
    brightness: Annotated[float, Field(ge=0, le=1)] = 0.0
    rotation: Annotated[float, Field(ge=0, le=180)] = 0.0
    shear: Annotated[float, Field(ge=0, le=45)] = 0.0
    resized_crop: ResizedCrop | None = added(None)
    contrast: Share = added(0.0)
    saturation: Share = added(0.0)
    hue: Annotated[float, Field(ge=0, le=0.5)] = added(0.0)
    auto_augment: Literal["cifar10", "imagenet", "svhn"] | None = added(None)
    cutout: Annotated[int, Field(ge=0, le=1024)] = added(0)

    @field_validator("resized_crop", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return switched(value)

    @property
    def only_flips(self) -> bool:
        return not any(value for name, value in self if name != "flip")


class FirstTask(Model):
    """What the first task does otherwise than the later ones."""

    epochs: Epochs | None = None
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
        return _with_schedule(values)


class Train(Model):
    epochs: Epochs = 10
    repeats: Annotated[int, Field(gt=0, le=1000)] = 1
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
    milestones: list[PositiveInt] = added([])
    warmup_epochs: NonNegativeInt = added(0)
    first_task: FirstTask | None = added(None)
    decay_scale: dict[Group, NonNegativeFloat] = added({})
    compile: bool = added(False)
    # These two concern a GPU alone.
    deterministic: bool = added(True)
    tf32: bool = added(False)

    @model_validator(mode="before")
    @classmethod
    def _milestones_name_their_schedule(cls, values: Any) -> Any:
        return _with_schedule(values)

    @model_validator(mode="after")
    def _has_milestones(self) -> Self:
        if any(train.schedule == "milestones" and not train.milestones for train in (self, self.of_task(0))):
            raise ValueError("the schedule `milestones` needs its epochs, as in milestones: [80, 120].")
        return self

    def of_task(self, task: int) -> "Train":
        """Counted from 0."""
        if self.first_task is None:
            return self
        own = {} if task else self.first_task.model_dump(exclude_none=True)
        return self.model_copy(update=own | {"first_task": None, "lr_scale": self.lr_scale | own.get("lr_scale", {})})
