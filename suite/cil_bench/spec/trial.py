"""Describes one training run completely and in plain data. The description is the run's identity."""

from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

from pydantic import Field

from cil_bench.base.hashing import digest
from cil_bench.plugin import Model, StartsOver
from cil_bench.spec.scenario import StreamKind
from cil_bench.spec.schema import Backbone, Memory
from cil_bench.spec.training import Train
from cil_bench.spec.values import Interpolation, Values

# Raise this when a change to training or evaluation changes any number. Decoded images have a version of their own.
ENGINE_VERSION = 1
FROM_FILE = "weights/files/"
"""The cache entries of weights that came from a user's file start with this."""


class Component(Model):
    """Describes a head or a part by its name, the version of its code, and all its options."""

    name: str
    version: str
    options: Values


class ClassData(Model):
    """Describes a class by the cache entries of its decoded images, whose names derive from their content."""

    name: str
    train: str
    train_images: int
    test: str | None
    uncropped: str | None = None
    """The training images before their centre is cut out, if the trial crops them at random."""
    images_by_task: list[int] | None = None
    """In a blurry stream, how many of its training images each task has, before any are held out."""


class Framing(NamedTuple):
    """Says what the network sees: an image's shorter side is scaled to `resize`, and the centre of `size` is kept."""

    size: int
    resize: int
    interpolation: Interpolation = "bilinear"

    @property
    def is_plain(self) -> bool:
        """Tells whether this is the default: a bilinear scaling straight to `size`."""
        return self == Framing(self.size, self.size)


class Probe(Model):
    """Holds what building a backbone and passing an image through it showed."""

    name: str
    """The model that trials build. It is not the spec's if the weights were trained with another activation."""
    weights: str | None
    """The cache entry that holds the pretrained weights."""
    positions: int
    """How many positions the feature map has."""
    layers: list[str]
    """The names of the modules that a forward pass calls."""
    pools_by_mean: bool
    """Whether the model's own embedding is just the mean of its feature map."""
    why_no_feature_map: str | None
    """Why the model has no feature map, if so. Its map is then its embedding."""
    normalisation_problem: str | None
    """Why the name does not tell the normalisation of a file's weights, if so."""


class Trial(Model):
    """Describes one method with one seed on one sequence of tasks, by all that decides its numbers."""

    engine: int = ENGINE_VERSION
    tasks: list[list[ClassData]]
    """The classes that first appear in each task. In a domain stream, the k-th of every task has the label k."""
    stream: StreamKind = "class"
    label_names: list[str] | None = None
    """The names of a domain stream's labels."""
    blurring: list[float] | None = None
    """The `disjoint` and the `blur` from which a blurry stream's counts were drawn."""
    evaluate_every: int | None = None
    image_size: int
    resize: int | None = None
    interpolation: Interpolation = "bilinear"
    value_range: list[float] | None = None
    validation: float
    """The share of each class's training images that is held out."""
    scored_on: Literal["test", "validation"]
    backbone: Backbone
    weights: str | None
    """The cache entry that holds the pretrained weights."""
    texts: str | None = Field(None, exclude_if=lambda entry: entry is None)
    """The cache entry that holds a text tower's embeddings of the class names."""
    head: Component
    parts: list[Component]
    first_task_parts: list[Component]
    """The parts that train the first task, with only the options that matter there."""
    starts_over: StartsOver | None
    train: Train
    seed: int
    threads: int
    memory: Memory | None = None
    """The budget in images."""
    memory_bytes: int | None = None
    """The budget in bytes, if `memory` was worked out from one."""
    outside: str | None = Field(None, exclude_if=lambda name: name is None)
    """Its setting and label, if the user's own loop trained it. Only what it says of the data is then known to hold."""
    stored_key: str | None = Field(None, exclude_if=lambda key: key is None)
    """The name that an output folder already has for this trial, if that is not its identity. See `StoredTrials`."""

    @cached_property
    def identity(self) -> str:
        """Returns a digest that is equal for trials that give the same numbers."""
        return digest(self.description())

    @property
    def key(self) -> str:
        """Returns the name of its record, its checkpoints and its MLflow run."""
        return self.stored_key or self.identity

    def description(self, **left_out: Any) -> Values:
        """Returns the trial as plain data. `left_out` names fields as pydantic's `exclude` does."""
        return self.model_dump(exclude={"stored_key": True, **left_out})

    def changed(self, **values: Any) -> "Trial":
        """Returns a copy with other values. Unlike `model_copy`, it does not carry over the cached keys."""
        same = {name: getattr(self, name) for name in Trial.model_fields}
        return Trial.model_validate(same | values)

    @cached_property
    def first_task_key(self) -> str:
        """Returns a digest that is equal for trials whose first task trains alike, whatever they do afterwards."""
        shared = self.description(tasks=True, scored_on=True, parts=True, memory=True, memory_bytes=True)
        shared["train"] = self.train.of_task(0).model_dump()
        # A part that reads the memory in the first task keeps that task from being shared, unless it starts over.
        if self.starts_over and self.memory:
            shared["memory"] = self.memory.model_dump()
        # A training that is scored while it runs cannot be taken over from another trial.
        if self.evaluate_every:
            shared["trial"] = self.identity
        return digest(shared, [(entry.name, entry.train, entry.images_by_task) for entry in self.tasks[0]])

    @cached_property
    def prefix_keys(self) -> list[str]:
        """Returns the keys of the trial's beginnings. Each leaves out whatever has not acted by then.

        Entry n stands for the first n tasks, trained and scored, so it leaves out the later tasks. Entry 0 stands for
        the first task's epochs alone. Trials that have a key in common can go on from the same checkpoint.
        """
        settings = self.description()
        tasks = settings.pop("tasks")
        keys = [self.first_task_key]
        so_far = digest(settings)
        for task in tasks:
            so_far = digest(so_far, task)
            keys.append(so_far)
        return keys

    def as_candidate(self) -> "Trial":
        """Returns the search trial that trains exactly as this one does."""
        tasks = [[entry.model_copy(update={"test": None}) for entry in task] for task in self.tasks]
        return self.changed(tasks=tasks, scored_on="validation", stored_key=None)

    @property
    def pretrained_entries(self) -> list[str]:
        """Returns the cache entries that its model needs beside a checkpoint."""
        return [entry for entry in (self.weights, self.texts) if entry]

    @property
    def framing(self) -> Framing:
        return Framing(self.image_size, self.resize or self.image_size, self.interpolation)

    @property
    def backbone_title(self) -> str:
        """Returns the backbone's name in tables, which tells apart the weights from different files of the user's."""
        if self.weights and self.weights.startswith(FROM_FILE):
            weights_name, _, _ = self.weights.removeprefix(FROM_FILE).rpartition("-")
            return f"{self.backbone.name} (weights {weights_name})"
        return self.backbone.title

    @property
    def task_labels(self) -> list[range]:
        """Returns the labels of each task's classes. Classes are numbered from 0 in the order they are learnt in."""
        if self.stream == "domain":
            return [range(len(task)) for task in self.tasks]
        ends = accumulate((len(task) for task in self.tasks), initial=0)
        return [range(start, stop) for start, stop in pairwise(ends)]

    @property
    def class_names(self) -> list[str]:
        """Returns the names of the classes, in the order of their labels."""
        return self.label_names or [entry.name for entry in self.classes]

    @property
    def classes(self) -> list[ClassData]:
        """Returns the classes of all tasks. In a domain stream, several of them share each label."""
        return [entry for task in self.tasks for entry in task]

    @property
    def stated_memory(self) -> Memory | None:
        """Returns the budget of stored images as the spec gave it."""
        return Memory(bytes=self.memory_bytes) if self.memory_bytes else self.memory
