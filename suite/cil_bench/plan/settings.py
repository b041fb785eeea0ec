"""A plan: the settings that a spec asks for, each with its methods and its streams of tasks."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from cil_bench.data.holding_out import validation_count
from cil_bench.data.sources.base import Source
from cil_bench.data.sources.sampled import shots_alone
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.published_figures import FigureToReproduce
from cil_bench.spec.reading.document import Document
from cil_bench.spec.schema import Dataset, Search, Spec
from cil_bench.spec.search.space import Space
from cil_bench.spec.trial import Framing

WHOLE_STREAM = "the whole stream"


@dataclass(frozen=True)
class PlannedStream:
    """A data set's classes as tasks, for one seed."""

    source: Source
    dataset: Dataset
    tasks: list[list[str]]
    seed: int
    default_size: int
    """The images' size if the spec gives none."""

    @property
    def image_size(self) -> int:
        return self.dataset.image_size or self.default_size

    @property
    def framing(self) -> Framing:
        return Framing(self.image_size, self.dataset.resize or self.image_size, self.dataset.interpolation)

    @property
    def classes(self) -> list[str]:
        return [name for task in self.tasks for name in task]

    @property
    def has_other_classes(self) -> bool:
        return any(member.has_other_classes for member in self.source.members())

    def training_counts(self) -> list[list[int]]:
        """For each task, the images that each class trains on."""
        share = self.dataset.validation
        counts = ([self.source.count(name, "train") for name in task] for task in self.tasks)
        return [[count - validation_count(count, share) for count in task] for task in counts]

    @cached_property
    def without_validation(self) -> "PlannedStream":
        """The stream of a method that holds no images out."""
        if not self.dataset.validation:
            return self
        source = self.source
        if self.dataset.shots and not source.absence:
            source = shots_alone(source, self.dataset, self.tasks, self.seed)
        return replace(self, source=source, dataset=self.dataset.model_copy(update={"validation": 0.0}))


@dataclass(frozen=True)
class Tuning:
    settings: Search
    stream: PlannedStream
    tuned_on: str


@dataclass(frozen=True)
class Setting:
    """One combination of the matrix. Its methods are comparable with each other."""

    name: str
    resolver: MethodResolver
    streams: list[PlannedStream]
    methods: list[Method]
    spaces: dict[int, Space]
    """For the index of each method that searches."""
    tuning: Tuning | None
    published_figures: list[FigureToReproduce] = field(default_factory=list)

    def holds_out(self, method: Method) -> bool:
        """Whether the method's ranked trials leave the validation images out. A search's trials always do."""
        if self.tuning and self.tuning.settings.refit is not None:
            return not self.tuning.settings.refit
        hold_out = self.resolver.spec.dataset.hold_out
        return method.validates if hold_out == "auto" else hold_out

    def streams_of(self, method: Method) -> list[PlannedStream]:
        """What the method's ranked trials train on, for each seed."""
        return self.streams if self.holds_out(method) else [stream.without_validation for stream in self.streams]

    @property
    def uses_validation(self) -> bool:
        return self.tuning is not None or any(map(self.holds_out, self.methods))

    @property
    def sources(self) -> list[Source]:
        streams = [self.streams[0], *([self.tuning.stream] if self.tuning else [])]
        return [member for stream in streams for member in stream.source.members()]


@dataclass(frozen=True)
class Plan:
    spec: Spec
    document: Document
    catalogue: Catalogue
    plugins: list[Path]
    settings: list[Setting]
