"""Checks everything that a spec asks for, and turns it into a plan."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cil_bench.base.errors import InputError
from cil_bench.data.sources import open_source
from cil_bench.data.sources.base import Source
from cil_bench.plan.published_figures import with_published_figures
from cil_bench.plan.quoted_figures import quoted_by_setting
from cil_bench.plan.settings import Plan, Setting
from cil_bench.plan.shared_settings import check_shared_rate, drop_unused_options
from cil_bench.plan.stream_checks import check_streams
from cil_bench.plan.streams import StreamPlanner
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.reading.checking import checked
from cil_bench.spec.reading.document import Document, merge
from cil_bench.spec.reading.matrix import matrix_variants
from cil_bench.spec.schema import Dataset, Search, Spec
from cil_bench.spec.search.grid import grid_problem
from cil_bench.spec.search.space import Space, listed_values, search_space
from cil_bench.spec.values import Values

MAX_TRIALS = 100_000


class _Variant(NamedTuple):
    """Holds the spec of one combination of the matrix, checked and raw, with the name of its setting."""

    name: str
    spec: Spec
    document: Document


def plan_of(written: Document, default_name: str) -> Plan:
    """Returns the plan of a spec, or raises an InputError. It lists the data's files, but decodes no image."""
    document = written.expanded()
    document.values.setdefault("name", default_name)
    variants = _checked_variants(document)
    spec = variants[0].spec

    catalogue = Catalogue.installed()
    plugins = _add_plugins(catalogue, spec, document)

    # The data set comes as JSON because a cache needs an argument that can be hashed.
    @cache
    def open_once(dataset_json: str, domains: tuple[str, ...]) -> Source:
        return open_source(Dataset.model_validate_json(dataset_json), catalogue.datasets, domains)

    settings = [_plan_setting(variant, catalogue, open_once) for variant in variants]
    check_streams(settings)
    drop_unused_options(document, settings)
    settings = with_published_figures(settings, written)
    return Plan(spec, document, catalogue, plugins, settings, quoted_by_setting(settings))


def _checked_variants(document: Document) -> list[_Variant]:
    """Checks the spec of each setting, and refuses a study that is too large as soon as that shows."""
    variants = []
    most_trials = 0
    for labels, variant in matrix_variants(document):
        spec = checked(Spec, [((), variant.values)], variant)
        search = spec.search or Search()
        most_trials += len(spec.methods) * (len(spec.seeds) + search.trials)
        combinations = math.prod(len(values) for values in spec.matrix.values())
        if most_trials > MAX_TRIALS or combinations * len(spec.seeds) > MAX_TRIALS:
            raise document.error((), f"this could plan over {MAX_TRIALS:,} trials. Split it into several specs.")
        variants.append(_Variant(" ".join([spec.name, *labels]), spec, variant))
    return variants


def _add_plugins(catalogue: Catalogue, spec: Spec, document: Document) -> list[Path]:
    """Adds the spec's plug-ins to the catalogue, each only once, and returns their absolute paths."""
    indices = {document.path(("plugins", index), text): index for index, text in enumerate(spec.plugins)}
    for plugin, index in indices.items():
        try:
            catalogue.add_file(plugin).refuse_missing_inputs()
        except InputError as error:
            raise document.error(("plugins", index), str(error)) from None
    return list(indices)


def _plan_setting(
    variant: _Variant, catalogue: Catalogue, open_once: Callable[[str, tuple[str, ...]], Source]
) -> Setting:
    """Plans one setting. The data comes first, as it has defaults for the methods, whose backbones then size it."""
    name, spec, document = variant
    stream_planner = StreamPlanner(spec, document, catalogue, open_once)
    streams = [stream_planner.ranked_stream(seed) for seed in spec.seeds]

    data_defaults: Values = {}
    for member in streams[0].source.members():
        data_defaults = merge(data_defaults, member.train_defaults)
    resolver = MethodResolver(spec, document, catalogue, data_defaults)
    methods = _checked_methods(resolver)

    search = spec.search or Search()
    spaces = _search_spaces(resolver, methods, search)
    on_every_backbone = [*methods, *_on_searched_backbones(resolver, spaces)]
    streams = [stream_planner.with_image_size(stream, on_every_backbone) for stream in streams]
    tuning = stream_planner.tuning(search, streams, on_every_backbone) if spaces else None

    setting = Setting(name, resolver, streams, methods, spaces, tuning)
    validation_shares = {stream.dataset.validation for stream in streams}
    if setting.uses_validation and len(validation_shares) > 1:
        problem = "only some seeds' classes have images to spare for validation. Set this to 0."
        raise document.error(("dataset", "validation"), problem)
    return setting


def _checked_methods(resolver: MethodResolver) -> list[Method]:
    """Resolves the spec's methods, and checks them against each other."""
    resolver.check_shared_settings()
    methods = [resolver.resolve(index) for index in range(len(resolver.spec.methods))]
    labels = set()
    for index, method in enumerate(methods):
        at = ("methods", index)
        if method.label in labels:
            raise resolver.document.error(at, f"'{method.label}' is listed twice. Give one its own `label`.")
        labels.add(method.label)
    check_shared_rate(resolver, methods)
    return methods


def _search_spaces(resolver: MethodResolver, methods: list[Method], search: Search) -> dict[int, Space]:
    """Returns the space of each method that searches, by its index."""
    spaces = {index: search_space(resolver, index, methods[index]) for index in _searching_methods(resolver.spec)}
    if search.algorithm == "grid":
        for index, space in spaces.items():
            if problem := grid_problem(space, search.trials):
                raise resolver.document.error(("methods", index, "search"), problem)
    return spaces


def _searching_methods(spec: Spec) -> list[int]:
    """Returns the indices of the methods that search.

    Those are the ones whose entries ask for it. If none does and the spec has a `search`, they are all that do not say
    `search: false`.
    """
    if spec.search and spec.search.trials == 0:
        return []
    asking = [index for index, entry in enumerate(spec.methods) if entry.search not in (None, False)]
    if asking or not spec.search:
        return asking
    return [index for index, entry in enumerate(spec.methods) if entry.search is None]


def _on_searched_backbones(resolver: MethodResolver, spaces: dict[int, Space]) -> list[Method]:
    """Returns each searching method on each of the backbones that its search may choose."""
    methods = []
    for index, space in spaces.items():
        for key, value in listed_values(space):
            if key.startswith("backbone."):
                methods.append(resolver.resolve(index, {key: value}))
    return methods
