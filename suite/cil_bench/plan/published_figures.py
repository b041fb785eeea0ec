"""Says which published figures apply to each setting, and whether the run keeps to their protocol.

The protocol is the spec that states the figures. A spec that extends it, or `--set`, may add methods and seeds and say
where the data is. Any other difference is a departure.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from cil_bench.base.errors import suggestion
from cil_bench.evaluation.metrics import METRICS, TOP5_METRICS
from cil_bench.plan.settings import Setting
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.published_figures import FigureToReproduce
from cil_bench.spec.reading.checking import checked
from cil_bench.spec.reading.document import Document, parse_key
from cil_bench.spec.reading.matrix import matrix_variants
from cil_bench.spec.schema import Published, PublishedFigure, Spec

# A published data set and a folder of it hold the same images. `published` states how many there must be.
_FREE = {"dataset.root", "dataset.name", "train.precision"}


def with_published_figures(settings: list[Setting], written: Document) -> list[Setting]:
    """`written` is the spec before its variables are filled in."""
    if not settings[0].resolver.spec.published:
        return settings
    protocol = written.protocol or written
    # Where the data is may be left to the command line.
    unrooted = protocol.assign(("dataset", "root"), None, protocol.origin(())).expanded()
    unrooted.values.setdefault("name", "protocol")
    stated = [(checked(Spec, [((), variant.values)], variant), variant) for _, variant in matrix_variants(unrooted)]
    first = settings[0].resolver
    resolvers = [MethodResolver(spec, variant, first.catalogue, first.data_defaults) for spec, variant in stated]
    _check_figures(resolvers, protocol)
    return [replace(setting, published_figures=list(_claims(setting, resolvers))) for setting in settings]


def _check_figures(resolvers: list[MethodResolver], document: Document) -> None:
    published = resolvers[0].spec.published
    labels = _labels(resolvers[0])
    for number, figure in enumerate(published.figures if published else []):
        at = ("published", "figures", number)
        if figure.method not in labels:
            raise document.error((*at, "method"), f"the spec has no such method. {suggestion(figure.method, labels)}")
        if figure.metric.partition("/")[0] not in (metrics := (*METRICS, *TOP5_METRICS)):
            raise document.error((*at, "metric"), f"there is no such metric. {suggestion(figure.metric, metrics)}")
        if not any(_applies(figure, resolver) for resolver in resolvers):
            raise document.error((*at, "where"), "no setting has these values. Name values of the matrix.")


def _claims(setting: Setting, resolvers: list[MethodResolver]) -> Iterator[FigureToReproduce]:
    published = setting.resolver.spec.published
    labels = [method.label for method in setting.methods]
    assert published
    for figure in published.figures:
        if figure.method in labels and _applies(figure, setting.resolver):
            ours = _described(setting.resolver, labels.index(figure.method))
            differences = [
                _differences(ours, _described(resolver, _labels(resolver).index(figure.method)))
                for resolver in resolvers
                if figure.method in _labels(resolver) and _applies(figure, resolver)
            ]
            changed = min(differences, key=len, default=["methods"])
            lacking = [seed for seed in resolvers[0].spec.seeds if seed not in setting.resolver.spec.seeds]
            departures = [f"it changes {', '.join(changed[:4])}{', …' * (len(changed) > 4)}"] * bool(changed)
            departures += [f"it lacks seed {seed}" for seed in lacking[:1]]
            departures += _miscounts(setting, resolvers[0].spec.published or published)
            yield FigureToReproduce(**figure.model_dump(exclude={"where"}), departure="; ".join(departures))


def _labels(resolver: MethodResolver) -> list[str]:
    return [resolver.label(index) for index in range(len(resolver.spec.methods))]


def _applies(figure: PublishedFigure, resolver: MethodResolver) -> bool:
    values = dict(_flat(resolver.document.values, ""))
    return all(values.get(".".join(map(str, parse_key(key)))) == value for key, value in _flat(figure.where, ""))


def _described(resolver: MethodResolver, index: int) -> dict[str, Any]:
    spec = resolver.spec
    method = resolver.resolve(index)
    sections = {"dataset": spec.dataset, "scenario": spec.scenario, "backbone": method.backbone, "train": method.train}
    sections |= {options.name: options for options in (method.head, *method.parts.values())}
    values: dict[str, Any] = {name: section.model_dump() or True for name, section in sections.items()}
    values["memory"] = method.memory and method.memory.title
    values["search"] = (spec.search and spec.search.model_dump(), spec.methods[index].search)
    sized_by = method.backbone.name if method.backbone.pretrained else spec.dataset.name
    values["dataset"]["image_size"] = spec.dataset.image_size or f"that of {sized_by}"
    values["backbone"]["weights"] = method.backbone.weights
    if spec.dataset.name not in ("folder", "list"):
        values["the data set"] = spec.dataset.name
    return dict(_flat(values, ""))


def _differences(ours: Mapping[str, Any], stated: Mapping[str, Any]) -> list[str]:
    free = _FREE | ({"the data set"} - (ours.keys() & stated.keys()))
    return [key for key in {**stated, **ours} if key not in free and ours.get(key) != stated.get(key)]


def _miscounts(setting: Setting, published: Published) -> list[str]:
    stream = setting.streams[0]
    if stream.source.absence:
        return []
    counts = {
        "classes": (len(stream.classes), published.classes),
        "training images": (sum(stream.source.count(name, "train") for name in stream.classes), published.train_images),
        "test images": (sum(stream.source.count(name, "test") for name in stream.classes), published.test_images),
    }
    wrong = [f"it has {found:,} {what}, not {due:,}" for what, (found, due) in counts.items() if due and found != due]
    return wrong + ["its classes are no published list"] * stream.has_other_classes


def _flat(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(f"{prefix}{key}", value)]
