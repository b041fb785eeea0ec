"""Checks everything that a spec asks for, and turns it into a plan."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce

from cil_bench.base.errors import InputError, listed
from cil_bench.data.holding_out import validation_count
from cil_bench.data.scenario import ScenarioError, split_into_tasks
from cil_bench.data.sources import open_source
from cil_bench.data.sources.base import Source, Split
from cil_bench.data.sources.joined import Joined
from cil_bench.data.sources.sampled import sampled, spares_images
from cil_bench.plan.image_size import check_backbone_is_named, default_image_size
from cil_bench.plan.published_figures import with_published_figures
from cil_bench.plan.settings import WHOLE_STREAM, Plan, PlannedStream, Setting, Tuning
from cil_bench.plan.shared_settings import check_shared_rate, drop_unused_options
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.reading.checking import checked, known
from cil_bench.spec.reading.document import Document, merge
from cil_bench.spec.reading.matrix import dataset_labels, matrix_variants
from cil_bench.spec.reading.yaml_reader import Key
from cil_bench.spec.schema import DATASETS, Dataset, Scenario, Search, Spec
from cil_bench.spec.search.grid import grid_problem
from cil_bench.spec.search.space import Choice, Space, search_space

MAX_TRIALS = 100_000
# What says which files a data set is.
_OF_A_MEMBER = ("name", "root", "crop", "test_share", "split_seed")


def plan_of(document: Document, default_name: str) -> Plan:
    written = document
    document = document.expanded()
    document.values.setdefault("name", default_name)
    variants = []
    specs = []
    most_trials = 0
    for labels, variant in matrix_variants(document):
        spec = checked(Spec, [((), variant.values)], variant)
        most_trials += len(spec.methods) * (len(spec.seeds) + (spec.search or Search()).trials)
        if max(most_trials, len(spec.seeds) * math.prod(map(len, spec.matrix.values()))) > MAX_TRIALS:
            raise document.error((), f"this could plan over {MAX_TRIALS:,} trials. Split it into several specs.")
        variants.append((labels, variant))
        specs.append(spec)

    catalogue = Catalogue.installed()
    plugins = {document.path(("plugins", index), text): index for index, text in enumerate(specs[0].plugins)}
    for plugin, index in plugins.items():
        try:
            catalogue.add_file(plugin).refuse_missing_inputs()
        except InputError as error:
            raise document.error(("plugins", index), str(error)) from None

    sources = cache(lambda dataset: open_source(Dataset.model_validate_json(dataset), catalogue.datasets))
    settings = [
        _SettingPlanner(spec, variant, catalogue, sources).plan(" ".join([spec.name, *labels]))
        for (labels, variant), spec in zip(variants, specs, strict=True)
    ]
    drop_unused_options(document, settings)
    settings = with_published_figures(settings, written)
    return Plan(specs[0], document, catalogue, list(plugins), settings)


def _with_searched_backbones(resolver: MethodResolver, spaces: dict[int, Space]) -> list[Method]:
    """Each searching method, on each of the backbones that its search may choose."""
    return [
        resolver.resolve(index, {key: value})
        for index, space in spaces.items()
        for key, domain in space.items()
        if key.startswith("backbone.") and isinstance(domain, Choice)
        for value in domain.values
    ]


def _check_counts(stream: PlannedStream, splits: Sequence[Split]) -> None:
    problems: dict[str, None] = {}
    for name, split in itertools.product(stream.classes, splits):
        try:
            stream.source.count(name, split)
        except InputError as error:
            problems[str(error)] = None
    if problems:
        raise InputError(listed(problems))


@dataclass(frozen=True)
class _SettingPlanner:
    spec: Spec
    document: Document
    catalogue: Catalogue
    open_source: Callable[[str], Source]
    """Takes a data set as JSON."""

    def plan(self, name: str) -> Setting:
        spec = self.spec
        streams = [self._stream(spec.dataset, spec.scenario, seed, ("train", "test"), ()) for seed in spec.seeds]
        data_defaults = reduce(merge, (member.train_defaults for member in streams[0].source.members()))
        resolver = MethodResolver(spec, self.document, self.catalogue, data_defaults)
        resolver.check_shared_settings()
        methods = [resolver.resolve(index) for index in range(len(spec.methods))]
        labels = [method.label for method in methods]
        for index, label in enumerate(labels):
            if labels.index(label) < index:
                raise self.document.error(("methods", index), f"'{label}' is listed twice. Give one its own `label`.")
            self._check_memory(index, methods[index], len(streams[0].classes))

        check_shared_rate(resolver, methods)
        search = spec.search or Search()
        spaces = {index: search_space(resolver, index, methods[index]) for index in self._searching()}
        for index, space in spaces.items():
            if search.algorithm == "grid" and (problem := grid_problem(space, search.trials)):
                raise self.document.error(("methods", index, "search"), problem)
        candidates = [*methods, *_with_searched_backbones(resolver, spaces)]
        streams = [self._sized(stream, candidates, ()) for stream in streams]
        tuning = self._tuning(search, streams, candidates) if spaces else None
        setting = Setting(name, resolver, streams, methods, spaces, tuning)
        if setting.uses_validation and len({stream.dataset.validation for stream in streams}) > 1:
            uneven = "only some seeds' classes have images to spare for validation. Set this to 0."
            raise self.document.error(("dataset", "validation"), uneven)
        return setting

    def _sized(self, stream: PlannedStream, methods: Sequence[Method], at: Key) -> PlannedStream:
        """With the image size that these methods' backbones call for, unless the spec gives one."""
        if stream.dataset.image_size is None:
            stream = replace(stream, default_size=default_image_size(methods, stream.default_size, self.document))
        check_backbone_is_named(methods, stream.image_size, self.document)
        if stream.framing.resize < stream.image_size:
            problem = (
                f"is the shorter side before the crop, so it cannot be below the image_size of {stream.image_size}."
            )
            raise self.document.error((*at, "dataset", "resize"), problem)
        return stream

    def _check_memory(self, index: int, method: Method, classes: int) -> None:
        if method.memory and method.memory.capacity(classes) < classes:
            problem = f"a memory of {method.memory.total} images cannot cover {classes} classes, and would be empty."
            raise self.document.error(("methods", index), f"{problem} Raise the budget.")

    def _searching(self) -> list[int]:
        """The methods that ask for a search; or, if none does and the spec has a `search`, all that do not refuse."""
        search = self.spec.search
        asked = [entry.search for entry in self.spec.methods]
        if search and not search.trials:
            return []
        own = [index for index, block in enumerate(asked) if block not in (None, False)]
        return own or [index for index, block in enumerate(asked) if search and block is None]

    def _stream(
        self, dataset: Dataset, scenario: Scenario, seed: int, splits: Sequence[Split], at: Key
    ) -> PlannedStream:
        stated = (*at, "dataset") if at and {"root", "of"} & {*(self.spec.search or Search()).dataset} else ("dataset",)
        dataset = self._located(dataset, (*at, "dataset"), stated)
        try:
            source = self._source(dataset)
            # Listed names are checked once the images are there.
            classes = scenario.order if source.absence and isinstance(scenario.order, list) else source.classes
            tasks = split_into_tasks(classes, scenario, seed, source.in_sorted_order, source.grouped)
            stream = PlannedStream(source, dataset, tasks, seed, source.default_size)
            if not source.absence:
                _check_counts(stream, splits)
        except ScenarioError as error:
            raise self.document.error((*at, "scenario", error.key), str(error)) from None
        except InputError as error:
            raise self.document.error((*at, "dataset", "of" if dataset.of else "root"), str(error)) from None
        if source.absence:
            return stream
        if dataset.shots and "validation" not in dataset.model_fields_set and not spares_images(source, dataset, tasks):
            dataset = dataset.model_copy(update={"validation": 0.0})
        try:
            return replace(stream, dataset=dataset, source=sampled(source, dataset, tasks, seed))
        except InputError as error:
            raise self.document.error((*at, "dataset", "shots"), str(error)) from None

    def _located(self, dataset: Dataset, at: Key, stated: Key) -> Dataset:
        """Checked, and with absolute paths. `stated` is the key under which those were written."""
        known(dataset.name, DATASETS | self.catalogue.datasets, "data set", (*at, "name"), self.document)
        members = []
        for position, values in enumerate(dataset.of):
            key = (*stated, "of", position)
            if spare := values.keys() - _OF_A_MEMBER:
                problem = f"a joined data set has only {', '.join(_OF_A_MEMBER)} of its own. Set this beside `of`."
                raise self.document.error((*key, spare.pop()), problem)
            members.append(self._located(checked(Dataset, [(key, values)], self.document), key, key))
        if members and dataset.root is not None:
            raise self.document.error((*at, "root"), "each joined data set has a root of its own. Set it there.")
        root = {"root": str(self.document.path((*stated, "root"), dataset.root))} if dataset.root is not None else {}
        of = {"of": [member.model_dump(exclude_unset=True) for member in members]} if members else {}
        return dataset.model_copy(update=root | of)

    def _source(self, dataset: Dataset) -> Source:
        if not dataset.of:
            return self.open_source(dataset.model_dump_json(include=set(_OF_A_MEMBER)))
        labels = dataset_labels(dataset.of)
        if len(set(labels)) < len(labels):
            raise InputError("the data sets must have different names or folders.")
        return Joined(
            {label: self._source(Dataset(**values)) for label, values in zip(labels, dataset.of, strict=True)}
        )

    def _tuning(self, search: Search, ranked: list[PlannedStream], methods: Sequence[Method]) -> Tuning:
        inherited = self.spec.dataset.model_dump(exclude={"root", "of"} if "name" in search.dataset else None)
        dataset = checked(Dataset, [(("dataset",), inherited), (("search", "dataset"), search.dataset)], self.document)
        layers = [(("scenario",), self.spec.scenario.model_dump()), (("search", "scenario"), search.scenario)]
        scenario = checked(Scenario, layers, self.document)
        stream = self._stream(dataset, scenario, search.seed, ("train",), ("search",))
        stream = self._sized(stream, methods, ("search",))

        protocol = WHOLE_STREAM
        if search.first_tasks and search.first_tasks > len(stream.tasks):
            raise self.document.error(("search", "first_tasks"), f"there are only {len(stream.tasks)} tasks.")
        if search.first_tasks:
            stream = replace(stream, tasks=stream.tasks[: search.first_tasks])
            protocol = "the first task" if search.first_tasks == 1 else f"the first {search.first_tasks} tasks"
        if any(getattr(stream.dataset, key) != getattr(ranked[0].dataset, key) for key in ("name", "root", "of")):
            protocol = "another data set"
        elif any(getattr(dataset, key) != getattr(self.spec.dataset, key) for key in ("test_share", "split_seed")):
            problem = "another test split would let the search see test images. Set it under `dataset` alone."
            raise self.document.error(("search", "dataset"), problem)
        elif search.scenario:
            if shared := sorted(set(stream.classes) & {name for other in ranked for name in other.classes}):
                problem = f"must select other classes, but '{shared[0]}' is also ranked. Use a fixed order and `skip`."
                raise self.document.error(("search", "scenario"), problem)
            protocol = "other classes"

        for name in () if stream.source.absence else stream.classes:
            if not validation_count(stream.source.count(name, "train"), dataset.validation):
                problem = f"a search is scored on validation images, and class '{name}' would have none."
                fix = "Add training images." if dataset.validation else "Set a share such as 0.1."
                raise self.document.error(("dataset", "validation"), f"{problem} {fix}")
        return Tuning(search, stream, protocol)
