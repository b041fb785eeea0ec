"""Defines a plan: the settings that a spec asks for, each with its methods and with its tasks for every seed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from cil_bench.base.proportions import scaled_counts
from cil_bench.data.holding_out import validation_count
from cil_bench.data.sources.base import Source, Split
from cil_bench.data.sources.sampled import shots_alone
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.published_figures import FigureToReproduce, QuotedFigure
from cil_bench.spec.reading.document import Document
from cil_bench.spec.scenario import Scenario
from cil_bench.spec.schema import Dataset, Search, Spec
from cil_bench.spec.search.space import Space
from cil_bench.spec.trial import Framing

WHOLE_STREAM = "the whole stream"
"""This is `Tuning.tuned_on` for a search that trains on all the tasks that are also ranked."""


@dataclass(frozen=True)
class PlannedStream:
    """Divides a data set's classes into tasks, for one seed. It holds no images: a worker makes a `Stream` of those.

    Attributes:
        source: What lists and reads the images that this seed uses.
        dataset: The spec's `dataset`, with absolute paths.
        scenario: The spec's `scenario`.
        tasks: The names of each task's classes. In a blurry stream, those are the classes that are at home there.
        seed: The seed.
        default_size: The images' size if the spec gives none.
        dealt: In a blurry stream, how many images each blurry class has in each task, before any are held out.
    """

    source: Source
    dataset: Dataset
    scenario: Scenario
    tasks: list[list[str]]
    seed: int
    default_size: int
    dealt: dict[str, list[int]] = field(default_factory=dict)

    @property
    def image_size(self) -> int:
        return self.dataset.image_size or self.default_size

    @property
    def framing(self) -> Framing:
        resize = self.dataset.resize or self.image_size
        return Framing(self.image_size, resize, self.dataset.interpolation)

    @property
    def classes(self) -> list[str]:
        """Returns the names of the classes, in the order in which they first appear."""
        return [name for task in self.arrivals for name in task]

    @property
    def arrivals(self) -> list[list[str]]:
        """Returns the names of the classes that first appear in each task."""
        arrivals = [[name for name in task if name not in self.dealt] for task in self.tasks]
        for name, counts in self.dealt.items():
            first_task = next(task for task, count in enumerate(counts) if count)
            # A search may keep only the first tasks.
            if first_task < len(arrivals):
                arrivals[first_task].append(name)
        return arrivals

    @property
    def label_names(self) -> list[str] | None:
        """Returns the names of a domain stream's labels, each of which stands for a class of every task."""
        if self.scenario.domains:
            return [name.removeprefix(f"{self.scenario.domains[0]}/") for name in self.tasks[0]]
        if self.scenario.kind == "domain":
            return [" | ".join(names) for names in zip(*self.tasks, strict=True)]
        return None

    @property
    def label_count(self) -> int:
        """Returns how many outputs a network has after the last task."""
        return len(self.label_names or self.classes)

    @property
    def has_other_classes(self) -> bool:
        """Tells whether the user's copy of a published data set has classes other than the published ones."""
        return any(member.has_other_classes for member in self.source.members())

    def image_count(self, split: Split) -> int:
        """Returns how many images its classes have in a split. The validation images count as `train`."""
        return sum(self.source.count(name, split) for name in self.classes)

    def training_counts(self) -> list[list[int]]:
        """Returns, for each task, how many images each of its classes trains on."""
        counts = [[self.training_count(name) for name in task if name not in self.dealt] for task in self.tasks]
        for name, by_task in self.dealt.items():
            for of_task, count in zip(counts, scaled_counts(by_task, self.training_count(name)), strict=False):
                if count:
                    of_task.append(count)
        return counts

    def training_count(self, name: str) -> int:
        """Returns how many images a class trains on, which leaves out those held out for validation."""
        available = self.source.count(name, "train")
        return available - validation_count(available, self.dataset.validation)

    @cached_property
    def without_validation(self) -> "PlannedStream":
        """Returns the same tasks for a method that holds no images out."""
        if not self.dataset.validation:
            return self
        source = self.source
        if self.dataset.shots and not source.absence:
            # With `shots`, the validation images come on top of them, and must not now be trained on.
            source = shots_alone(source, self.dataset, self.tasks, self.seed)
        dataset = self.dataset.model_copy(update={"validation": 0.0})
        return replace(self, source=source, dataset=dataset)


@dataclass(frozen=True)
class Tuning:
    """Says how the searches of one setting run.

    Attributes:
        settings: The spec's `search`.
        stream: The tasks that the candidates train on.
        tuned_on: Those tasks in words, such as "the first 2 tasks" or "another data set".
    """

    settings: Search
    stream: PlannedStream
    tuned_on: str


@dataclass(frozen=True)
class Setting:
    """Holds one combination of the matrix. Its methods are comparable with each other.

    Attributes:
        name: The spec's name, followed by this combination's values.
        resolver: What holds this combination's spec, and resolves its methods with a search's values.
        streams: The tasks of each seed, with the validation images held out.
        methods: The methods, in the spec's order.
        spaces: The search space of each method that searches, by its index in `methods`.
        tuning: How those methods search, or `None` if none does.
        published_figures: The figures that its methods should reproduce.
    """

    name: str
    resolver: MethodResolver
    streams: list[PlannedStream]
    methods: list[Method]
    spaces: dict[int, Space]
    tuning: Tuning | None
    published_figures: list[FigureToReproduce] = field(default_factory=list)

    def holds_out(self, method: Method) -> bool:
        """Tells whether the method's ranked trials leave the validation images out. A search's trials always do."""
        if self.tuning and self.tuning.settings.refit is not None:
            return not self.tuning.settings.refit
        hold_out = self.resolver.spec.dataset.hold_out
        return method.validates if hold_out == "auto" else hold_out

    def streams_of(self, method: Method) -> list[PlannedStream]:
        """Returns what the method's ranked trials train on, for each seed."""
        if self.holds_out(method):
            return self.streams
        return [stream.without_validation for stream in self.streams]

    @property
    def is_online(self) -> bool:
        """Tells whether its stream is read only once. The bound may still be offline."""
        return any(method.train.online for method in self.methods)

    @property
    def uses_validation(self) -> bool:
        """Tells whether a search or any method holds validation images out."""
        return self.tuning is not None or any(self.holds_out(method) for method in self.methods)

    @property
    def sources(self) -> list[Source]:
        """Returns every data set that the setting reads, its search's too. A joined one counts as its members."""
        sources = list(self.streams[0].source.members())
        if self.tuning:
            sources += self.tuning.stream.source.members()
        return sources


@dataclass(frozen=True)
class Plan:
    """Holds all that a spec asks for, checked and resolved. No image has been decoded yet.

    Attributes:
        spec: The first setting's spec. It serves for what a matrix cannot vary, such as `name` and `resources`.
        document: The spec's raw values, with its matrix.
        catalogue: The heads, parts and recipes on offer, those of the spec's plug-ins included.
        plugins: The absolute paths of the spec's plug-ins.
        settings: A setting for each data set and combination of the matrix.
        quoted: The figures that it quotes from papers, by their settings' names.
    """

    spec: Spec
    document: Document
    catalogue: Catalogue
    plugins: list[Path]
    settings: list[Setting]
    quoted: dict[str, list[QuotedFigure]]
