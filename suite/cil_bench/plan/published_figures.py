"""Says which published figures apply to each setting, and whether the run keeps to their protocol.

The protocol is the spec that states the figures. A spec that extends it, or `--set`, may add methods and seeds and say
where the data is. Any other difference is a departure.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cil_bench.base.errors import suggestion
from cil_bench.base.wording import first_few
from cil_bench.evaluation.metrics import ANYTIME_METRIC, METRICS, TOP5_METRICS
from cil_bench.plan.settings import Setting
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.published_figures import FigureToReproduce, Published, PublishedFigure, QuotedFigure
from cil_bench.spec.reading.checking import checked
from cil_bench.spec.reading.document import Document, dotted, parse_key
from cil_bench.spec.reading.matrix import matrix_variants, variant_name
from cil_bench.spec.reading.overriding import VARIANT
from cil_bench.spec.schema import Spec

# A run may change these. A published data set and a folder of it hold the same images, and `published` states how
# many there must be.
_FREE_KEYS = {"dataset.root", "dataset.name", "train.precision"}
# This stands for the name of a published data set. It is compared only if neither side reads a folder or a list.
_PUBLISHED_DATASET = "the data set"


def with_published_figures(settings: list[Setting], written: Document) -> list[Setting]:
    """Returns the settings, each with the figures that apply to it. `written` is the spec with its `${…}` unfilled."""
    first = settings[0].resolver
    if not first.spec.published:
        return settings
    protocol = written.protocol or written
    protocol_settings = _settings_of_protocol(protocol, first)
    _check_figures(protocol_settings, protocol)
    return [replace(setting, published_figures=_figures_of(setting, protocol_settings)) for setting in settings]


def _settings_of_protocol(protocol: Document, like: MethodResolver) -> list[MethodResolver]:
    """Returns a resolver for each setting of the protocol, with the catalogue and the data's defaults of `like`."""
    # The root may be a variable that is not set, because the command line says where the data is.
    document = protocol.assign(("dataset", "root"), None, protocol.origin(())).expanded()
    document.values.setdefault("name", "protocol")
    resolvers = []
    for _, variant in matrix_variants(document):
        spec = checked(Spec, [((), variant.values)], variant)
        resolvers.append(MethodResolver(spec, variant, like.catalogue, like.data_defaults))
    return resolvers


def _check_figures(protocol_settings: list[MethodResolver], document: Document) -> None:
    """Refuses a figure whose method, metric or `where` names nothing in the protocol."""
    labels = list(dict.fromkeys(label for resolver in protocol_settings for label in _labels(resolver)))
    metrics = (*METRICS, *TOP5_METRICS, ANYTIME_METRIC)
    published = protocol_settings[0].spec.published
    if published is None:
        return
    for number, figure in enumerate(published.figures):
        at = ("published", "figures", number)
        if figure.method not in labels:
            raise document.error((*at, "method"), f"the spec has no such method. {suggestion(figure.method, labels)}")
        metric, _, _ = figure.metric.partition("/")
        if metric not in metrics:
            raise document.error((*at, "metric"), f"there is no such metric. {suggestion(figure.metric, metrics)}")
        if not any(applies(figure, resolver) for resolver in protocol_settings):
            raise document.error((*at, "where"), "no setting has these values. Name values of the matrix.")


def _figures_of(setting: Setting, protocol_settings: list[MethodResolver]) -> list[FigureToReproduce]:
    """Returns the figures that apply to a setting, each with the ways in which the run departs from the protocol."""
    published = setting.resolver.spec.published
    assert published
    protocol_spec = protocol_settings[0].spec
    missing_seeds = [seed for seed in protocol_spec.seeds if seed not in setting.resolver.spec.seeds]
    figures = []
    for figure in published.figures:
        if not applies(figure, setting.resolver) or figure.method not in _labels(setting.resolver):
            continue
        departures = []
        changed = _changed_keys(figure, setting.resolver, protocol_settings)
        if changed:
            departures.append(f"it changes {first_few(changed, 4)}")
        if missing_seeds:
            departures.append(f"it lacks seed {missing_seeds[0]}")
        departures += _departures_of_data(setting, protocol_spec.published or published)
        stated = figure.model_dump(exclude={"where"})
        figures.append(FigureToReproduce(**stated, departure="; ".join(departures)))
    return figures


def _changed_keys(figure: PublishedFigure, run: MethodResolver, protocol_settings: list[MethodResolver]) -> list[str]:
    """Returns the keys in which the run of a figure's method differs from the closest setting that it holds for."""
    as_run = _compared_values(run, figure.method)
    differences = []
    for resolver in protocol_settings:
        if figure.method in _labels(resolver) and applies(figure, resolver):
            differences.append(_differences(as_run, _compared_values(resolver, figure.method)))
    return min(differences, key=len, default=["methods"])


def _labels(resolver: MethodResolver) -> list[str]:
    return [resolver.label(index) for index in range(len(resolver.spec.methods))]


def applies(figure: PublishedFigure | QuotedFigure, resolver: MethodResolver) -> bool:
    """Tells whether a setting has all the values under the figure's `where`."""
    values = _flattened(resolver.document.values)
    values[VARIANT] = variant_name(resolver.document)
    wanted = _flattened(figure.where)
    return all(values.get(dotted(parse_key(key))) == value for key, value in wanted.items())


def _compared_values(resolver: MethodResolver, label: str) -> dict[str, Any]:
    """Returns, by dotted key, all that decides the results of one method in one setting."""
    spec = resolver.spec
    index = _labels(resolver).index(label)
    method = resolver.resolve(index)
    sections = {"dataset": spec.dataset, "scenario": spec.scenario, "backbone": method.backbone, "train": method.train}
    values: dict[str, Any] = {}
    for name, section in (sections | method.components).items():
        # A part without options must still leave a key, so that adding or dropping it is a difference.
        values[name] = section.model_dump() or True
    values["memory"] = method.memory.title if method.memory else None
    values["evaluate_every"] = spec.evaluate_every
    shared_search = spec.search.model_dump() if spec.search else None
    values["search"] = (shared_search, spec.methods[index].search)
    if spec.dataset.image_size is None:
        sized_by = method.backbone.name if method.backbone.pretrained else spec.dataset.name
        values["dataset"]["image_size"] = f"that of {sized_by}"
    values["backbone"]["weights"] = method.backbone.weights
    if spec.dataset.name not in ("folder", "list"):
        values[_PUBLISHED_DATASET] = spec.dataset.name
    return _flattened(values)


def _differences(as_run: Mapping[str, Any], as_stated: Mapping[str, Any]) -> list[str]:
    """Returns the keys whose values differ, apart from those that a run is free to change."""
    free = set(_FREE_KEYS)
    if _PUBLISHED_DATASET not in as_run or _PUBLISHED_DATASET not in as_stated:
        free.add(_PUBLISHED_DATASET)
    all_keys = dict.fromkeys([*as_stated, *as_run])
    return [key for key in all_keys if key not in free and as_run.get(key) != as_stated.get(key)]


def _departures_of_data(setting: Setting, published: Published) -> list[str]:
    """Says where the data has other classes, or other numbers of images, than the figures were measured on."""
    stream = setting.streams[0]
    if stream.source.absence:
        return []
    counts = [
        ("classes", len(stream.classes), published.classes),
        ("training images", stream.image_count("train"), published.train_images),
        ("test images", stream.image_count("test"), published.test_images),
    ]
    departures = []
    for what, found, due in counts:
        if due and found != due:
            departures.append(f"it has {found:,} {what}, not {due:,}")
    if stream.has_other_classes:
        departures.append("its classes are no published list")
    return departures


def _flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turns sections into dotted keys: `{"train": {"lr": 1}}` gives `{"train.lr": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
