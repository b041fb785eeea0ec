"""The keys of a spec and of a recipe, with their types and defaults. The manual explains each of them."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from cil_bench.plugin import MemoryBudget, Model
from cil_bench.spec.built_in_backbones import BUILT_IN_BACKBONES, MLP
from cil_bench.spec.paper_text import Latex, Name
from cil_bench.spec.published_figures import Published, QuotedFigure
from cil_bench.spec.scenario import Scenario
from cil_bench.spec.values import Interpolation, Seed, Share, Side, Values, switched_section

DATASETS = {
    "folder": "train/<class>/ with test/ or val/, or class folders alone.",
    "list": "A CSV file of paths and classes, or a folder with a train and a test list.",
    "digits": "Built in: 10 classes of 8×8 pixels.",
    "scattered_digits": "Built in: those digits, each at one of nine places in 16×16 pixels.",
    "mnist": "MNIST. Downloaded if there is no root.",
    "cifar10": "CIFAR-10. Downloaded if there is no root.",
    "cifar100": "CIFAR-100. Downloaded if there is no root.",
    "cub200": "CUB-200-2011. Downloaded if there is no root.",
    "tiny_imagenet": "Tiny ImageNet. Downloaded if there is no root.",
    "cars": "Stanford Cars, from your own copy.",
    "imagenet1k": "All of ImageNet (ILSVRC 2012), from your own copy.",
    "imagenet100": "ImageNet-Subset, from your own copy.",
    "imagenet_r": "ImageNet-R, from your own copy.",
    "imagenet_a": "ImageNet-A, from your own copy.",
    "joined": "The data sets listed under `of`, one after another in one stream.",
}
"""These are the built-in data sets, with the line that `cil-bench list` shows for each."""
GREY_DATASETS = ("digits", "scattered_digits", "mnist")


def _black_then_white(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("must be the value for black, then a higher one for white, as in [0, 4095].")
    return ends


class Dataset(Model):
    """The keys under `dataset`, which say which images there are, and how they are sized, split and sampled."""

    name: Annotated[str, AfterValidator(lambda name: name.strip().lower().replace("-", "_"))]
    root: str | None = None
    crop: bool | None = None
    padding: Annotated[int, Field(ge=0, le=64)] = 0
    """The black pixels that are added on each side of MNIST's digits."""
    image_size: Side | None = None
    resize: Annotated[int, Field(ge=8, le=2048)] | None = None
    interpolation: Interpolation = "bilinear"
    value_range: Annotated[list[float], AfterValidator(_black_then_white)] | None = None
    validation: Annotated[float, Field(ge=0, lt=1)] = 0.1
    hold_out: Literal["auto"] | bool = "auto"
    """Whether ranked trials leave the validation images out. By default only the methods that validate do."""
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seed: Seed = 0
    shots: PositiveInt | None = None
    full_first_task: bool = False
    imbalance: Annotated[float, Field(ge=1)] = 1.0
    imbalance_order: Literal["shuffled", "ordered"] = "shuffled"
    of: list[Values] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shots and self.imbalance > 1:
            raise ValueError("shots and imbalance both set how many images a class has. Keep one.")
        if self.full_first_task and not self.shots:
            raise ValueError("full_first_task exempts the first task from `shots`. Set that too.")
        if (self.name == "joined") != bool(self.of):
            raise ValueError("`name: joined` and `of` go together, as in {name: joined, of: [cifar10, cifar100]}.")
        return self

    @model_validator(mode="after")
    def _has_such_options(self) -> Self:
        if self.crop and self.name not in ("cub200", "cars"):
            raise ValueError(f"{self.name} has no bounding boxes to crop to. Remove `crop`.")
        if self.padding and self.name != "mnist":
            raise ValueError("only mnist can be padded. Remove `padding`.")
        return self


class Normalization(Model):
    """The mean and the standard deviation of red, green and blue, on a scale from 0 to 1."""

    mean: Annotated[list[Share], Field(min_length=3, max_length=3)]
    std: Annotated[list[Annotated[float, Field(gt=0, le=1)]], Field(min_length=3, max_length=3)]


class Backbone(Model):
    """The keys under `backbone`, which say which network turns images into features."""

    name: str = "resnet32"
    pretrained: bool = False
    frozen: list[str] | Literal["all"] = []
    frozen_batch_norm: bool = False
    pool: Literal["mean", "model"] = "model"
    normalize: bool | Normalization = True
    # These three shape the `mlp` alone.
    hidden: Annotated[list[Annotated[int, Field(gt=0, le=16_384)]], Field(min_length=1, max_length=32)] | None = None
    batch_norm: bool = False
    grey: bool = False
    # A trial is identified by the file's content, and not by its path.
    weights: str | None = Field(None, exclude=True)

    @property
    def title(self) -> str:
        """Returns its name in tables. A timm name could pass for pretrained, so one with random weights is marked."""
        if self.pretrained:
            return f"{self.name} (pretrained)"
        name = self.name
        if self.hidden:
            name += f" {'-'.join(map(str, self.hidden))}"
        if self.batch_norm:
            name += " with batch norm"
        if self.name not in BUILT_IN_BACKBONES or self.frozen == "all":
            return f"{name} (untrained)"
        return name

    @model_validator(mode="after")
    def _only_the_mlp_has_a_shape(self) -> Self:
        if self.name != MLP and (self.hidden or self.batch_norm or self.grey):
            raise ValueError(f"hidden, batch_norm and grey shape the {MLP}, and not {self.name}. Remove them.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _a_tag_names_weights(cls, values: Any) -> Any:
        """Makes `pretrained` true by default if the name has a tag, as in resnet18.a1_in1k, or a file is named."""
        if not isinstance(values, dict):
            return values
        has_tag = "." in str(values.get("name"))
        if has_tag or values.get("weights"):
            return {"pretrained": True} | values
        return values


def _in_bytes(size: Any) -> Any:
    """Reads a size with a unit, such as `6 MB` or `2 GiB`."""
    if not isinstance(size, str):
        return size
    try:
        return int(TypeAdapter(ByteSize).validate_python(size))
    except ValidationError:
        raise ValueError("must be a number of bytes, or a size such as 6 MB.") from None


class Memory(Model):
    """The budget of stored images: so many in all, so many of each class, or as many as fit in so many bytes.

    A budget in bytes has no `budget` or `capacity` until `Method.image_budget` has turned it into a total.
    """

    total: PositiveInt | None = None
    per_class: PositiveInt | None = None
    bytes: Annotated[PositiveInt | None, BeforeValidator(_in_bytes)] = None

    @model_validator(mode="before")
    @classmethod
    def _says_what_it_counts(cls, values: Any) -> Any:
        if isinstance(values, int):
            raise ValueError(f"must say what it counts: {{total: {values}}} or {{per_class: {values}}}.")
        return values

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if len([budget for _, budget in self if budget]) != 1:
            raise ValueError("takes one budget, as in {total: 2000}, {per_class: 20} or {bytes: 6 MB}.")
        return self

    @classmethod
    def of(cls, budget: MemoryBudget) -> Self:
        """Converts the budget that a part declares."""
        return cls(per_class=budget.images) if budget.per_class else cls(total=budget.images)

    @property
    def budget(self) -> MemoryBudget:
        """Returns the budget in the form that parts declare it in."""
        if self.total:
            return MemoryBudget(self.total, per_class=False)
        assert self.per_class
        return MemoryBudget(self.per_class, per_class=True)

    @property
    def title(self) -> str:
        """Returns the budget in words, for tables."""
        if self.bytes:
            return f"{self.bytes:,} bytes"
        return f"{self.total:,} in all" if self.total else f"{self.per_class:,} a class"

    def capacity(self, classes: int) -> int:
        """Returns how many images it may hold once so many classes have been seen."""
        if self.total is not None:
            return self.total
        return self.budget.images * classes


class Adaptation(Model):
    """The parts that a recipe gains and loses on a prototype head, or on an online stream."""

    parts: dict[str, Values] = {}
    without: list[str] = []


class Recipe(Model):
    """The keys of a recipe's file, which makes a named method from a head, parts and settings."""

    summary: str
    title: Name | None = None
    """Its name in papers, such as LwF. A recipe that extends it does not inherit this."""
    citation: str = ""
    stores: str | None = None
    """What it keeps between tasks, besides one backbone and the head."""
    reconstruction: bool = False
    ours: bool = False
    steps: PositiveInt | None = None
    """About how many optimiser steps a later task has in its paper, if it fails on far fewer."""
    head: Values = {}
    parts: dict[str, Values] = {}
    train: Values = {}
    paper_schedule: Values = {}
    """The keys of `train` that its authors used. They apply if the spec gives no `epochs`."""
    pretrained_schedule: Values | None = None
    """What takes the place of `paper_schedule` on a pretrained backbone, if that is for training from scratch."""
    search: Values = {}
    on_prototypes: Adaptation | None = None
    online: Adaptation | None = None


class MethodEntry(Model):
    """The keys of one entry under `methods`: the recipes that it uses, and what it changes in them."""

    use: str | Annotated[list[str], Field(min_length=1)]
    label: Name | None = None
    latex: Latex | None = None
    """What stands for its name in table.tex. Unlike the label, it is not escaped."""
    head: Values = {}
    parts: dict[str, Values] = {}
    without: list[str] = []
    train: Values = {}
    backbone: Values = {}
    memory: Memory | None = None
    search: Values | bool | None = None
    tuned: Annotated[str, Field(min_length=1, max_length=300)] | None = None
    """How its values were chosen, if that was done elsewhere."""

    @property
    def recipes(self) -> list[str]:
        """Returns the names under `use`, as they were typed."""
        return [self.use] if isinstance(self.use, str) else self.use


class RecipeSettings(Model):
    """What a protocol gives every method that uses one recipe."""

    train: Values = {}
    options: dict[str, Values] = {}


class Asha(Model):
    """The keys under `search.asha`, which stops a search's weak candidates after a few tasks."""

    grace_tasks: PositiveInt = 1
    reduction: Annotated[int, Field(ge=2)] = 2


class Search(Model):
    """The keys under `search`, which say how options are tuned, and on which data."""

    trials: Annotated[int, Field(ge=0, le=10_000)] = 8
    algorithm: Literal["random", "grid", "optuna"] = "random"
    metric: Literal["final_acc", "avg_inc_acc", "final_acc_task_aware", "avg_inc_acc_task_aware", "anytime_acc"] = (
        "final_acc"
    )
    seed: Seed = 0
    parallel: PositiveInt = 2
    asha: Asha | None = None
    refit: bool | None = None
    """Whether ranked trials train on the validation images too. By default that is as it would be without a search."""
    first_tasks: PositiveInt | None = None
    dataset: Values = {}
    scenario: Values = {}

    @field_validator("asha", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return switched_section(value)


class Resources(Model):
    """The keys under `resources`, which say what each trial gets of the machine."""

    cpus: PositiveInt = 1
    gpus: Literal["auto", "pack"] | NonNegativeFloat = "auto"
    wait_seconds: NonNegativeFloat = 0.0

    @field_validator("gpus")
    @classmethod
    def _at_most_one(cls, gpus: str | float) -> str | float:
        if isinstance(gpus, str):
            return gpus
        if gpus > 1:
            problem = f"a trial trains on one GPU, so {gpus:g} would leave the others idle."
            raise ValueError(f"{problem} Set 1, or leave this out: trials are spread over all the GPUs.")
        if 0 < gpus < 0.01:
            raise ValueError(f"must be a share of one GPU from 0.01 to 1, such as 0.5, not {gpus}.")
        return gpus


class Checkpoints(Model):
    """The keys under `checkpoints`, which say where and how often trials are saved."""

    storage: str | None = None
    every_seconds: NonNegativeFloat = 30.0
    share_first_task: bool = True


class Spec(Model):
    """The top-level keys of a spec."""

    name: Name
    dataset: Dataset
    scenario: Scenario
    methods: Annotated[list[MethodEntry], Field(min_length=1)]
    backbone: Values = {}
    train: Values = {}
    options: dict[str, Values] = {}
    memory: Memory | None = None
    per_recipe: dict[str, RecipeSettings] = {}
    evaluate_every: PositiveInt | None = None
    """An online stream is also evaluated after every so many of its images."""
    matrix: dict[str, Annotated[list[Any] | dict[str, Values], Field(min_length=1)]] = {}
    seeds: Annotated[list[Seed], Field(min_length=1)] = [0]
    search: Search | None = None
    resources: Resources = Resources()
    checkpoints: Checkpoints = Checkpoints()
    plugins: list[str] = []
    figures: bool = True
    published: Published | None = None
    quoted: list[QuotedFigure] = []

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice, which would understate the spread. List each once.")
        return seeds
