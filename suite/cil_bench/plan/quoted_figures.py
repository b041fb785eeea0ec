"""Checks the figures that a spec quotes from papers, and says to which settings each belongs."""

from cil_bench.base.errors import suggestion
from cil_bench.evaluation.metrics import ANYTIME_METRIC, METRICS, TOP5_METRICS
from cil_bench.plan.published_figures import applies
from cil_bench.plan.settings import Setting
from cil_bench.spec.published_figures import QuotedFigure
from cil_bench.spec.reading.matrix import SECTIONS

_FRACTIONS = (*METRICS, *TOP5_METRICS, ANYTIME_METRIC)
_AMOUNTS = ("explanation_size", "parameters", "stored_bytes", "stored_images", "flops")


def quoted_by_setting(settings: list[Setting]) -> dict[str, list[QuotedFigure]]:
    """Returns the figures of each setting that has any, or raises an InputError."""
    resolver = settings[0].resolver
    document = resolver.document
    added = resolver.catalogue.metrics
    fractions = [*_FRACTIONS, *(name for name, metric in added.items() if metric.is_fraction)]
    metrics = [*_FRACTIONS, *_AMOUNTS, *added]
    by_setting: dict[str, list[QuotedFigure]] = {}
    for number, figure in enumerate(resolver.spec.quoted):
        at = ("quoted", number)
        if figure.metric not in metrics:
            raise document.error((*at, "metric"), f"there is no such metric. {suggestion(figure.metric, metrics)}")
        if figure.metric in fractions and abs(figure.value) > 1:
            raise document.error((*at, "value"), f"must be a fraction. For percent, write {figure.value / 100:g}.")
        if not figure.where and len(settings) > 1:
            problem = "the spec has several settings. Say which this is for, as in where: {scenario.tasks: 10}."
            raise document.error(at, problem)
        names = [setting.name for setting in settings if applies(figure, setting.resolver)]
        # A later change, as by `--set`, may have taken the figure's setting out of the matrix.
        is_narrowed = any(document.is_inherited(at, (section,)) for section in ("matrix", *SECTIONS))
        if not names and not is_narrowed:
            raise document.error((*at, "where"), "no setting has these values. Name values of the matrix.")
        for name in names:
            earlier = by_setting.setdefault(name, [])
            if any((other.label, other.metric) == (figure.label, figure.metric) for other in earlier):
                raise document.error(at, f"{figure.metric} of '{figure.label}' is quoted twice. Keep one.")
            earlier.append(figure)
    return by_setting
