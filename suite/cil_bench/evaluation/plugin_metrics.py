"""Runs the metrics that plug-ins offer on a learner's scores of the test images."""

import math
import time
from collections.abc import Callable, Sequence

from torch import Tensor

from cil_bench.base.tracebacks import own_frames
from cil_bench.evaluation.results import Measurement
from cil_bench.plugin import Metric
from cil_bench.spec.catalogue import Catalogue

# It is given an error, and the top-level modules that have the user's own code.
Debugger = Callable[[Exception, set[str]], None]


class Meters:
    """Measures all the catalogue's metrics. One that fails loses its own value, and neither the trial nor another's."""

    def __init__(self, catalogue: Catalogue, debugger: Debugger | None = None) -> None:
        self._catalogue = catalogue
        self._debugger = debugger

    def measure(
        self, scores: Tensor, labels: Tensor, tasks: Sequence[range], are_logits: bool
    ) -> dict[str, Measurement]:
        """Returns each metric's measurement of the (images, classes) scores, by its name."""
        measurements = {}
        for name, metric in self._catalogue.metrics.items():
            if metric.needs_logits and not are_logits:
                measurements[name] = self._measurement(name)
            else:
                measurements[name] = self._run(metric, scores, labels, tasks)
        return measurements

    def all_failed(self, error: str) -> dict[str, Measurement]:
        """Returns a measurement without a value for every metric, for when there are no scores."""
        return {name: self._measurement(name, error=error) for name in self._catalogue.metrics}

    def _run(self, metric: Metric, scores: Tensor, labels: Tensor, tasks: Sequence[range]) -> Measurement:
        try:
            # It gets copies, so that working in place changes no other number.
            value = _as_number(metric.measure(scores.float().clone(), labels.clone(), list(tasks)))
        except Exception as error:
            modules = {module for plugin in self._catalogue.user_plugins for module in plugin.modules}
            modules.add(getattr(metric.measure, "__module__", "").partition(".")[0])
            report = f"{type(error).__name__}: {error}".partition("\n")[0] + f"\n{own_frames(error, modules)}"
            if self._debugger:
                self._debugger(error, modules)
            return self._measurement(metric.name, error=report.rstrip())
        return self._measurement(metric.name, value)

    def _measurement(self, name: str, value: float | None = None, error: str = "") -> Measurement:
        version = self._catalogue.metric_descriptions[name].version
        return Measurement(version=version, value=value, error=error, measured_at=time.time())


def _as_number(returned: object) -> float | None:
    """Returns what a metric gave as a float. NaN, as the mean of no images is, means that it has no value."""
    if returned is None:
        return None
    try:
        value = float(returned)  # type: ignore[arg-type]
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"it must return one number or None, and not this {type(returned).__name__}.") from None
    if math.isinf(value):
        raise ValueError("it returned an infinite value, of which seeds have no mean.")
    return None if math.isnan(value) else value
