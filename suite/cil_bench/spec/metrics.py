"""Describes the metrics that plug-ins offer, and says which names they may have."""

import inspect
import re
from typing import Self

from cil_bench.base.errors import InputError
from cil_bench.plugin import Metric, Model

_NAME = re.compile(r"[a-z][a-z0-9_]{0,59}")
# These are the names of columns in the tables, and of metrics in MLflow. A test keeps the list whole.
_TAKEN = re.compile(
    r"""(final|avg_inc|anytime)_acc(_task_aware|_top5)? | acc(_task_aware|_by_images)? | forgetting(_clipped)?
    | backward_transfer | iou(_chance)? | explanation_size | train_seconds | parameters | stored_(bytes|images) | flops
    | setting | method | seeds? | planned_seeds | status | track | backbone | head | precision | tuning | reconstruction
    | constant_maps | notes | error | protocol | key | ours | device | dataset | split | image_size | leaked_images
    | data_id | method_id | weights | engine | claims | validation(_score)? | cautions | code_version | libraries
    | gpu_arithmetic | swept | memory | trained_outside | rank(ed_by)? | p_vs_leader | winner | is_tested | contest
    | beats_leader | caveats | has_own_caveat
    | title | score | x | folder | identity | held_out | has_untuned_mark | .*_(std|ci95)""",
    re.VERBOSE,
)


class MetricDescription(Model):
    """Holds what reports need to know of a plug-in's `Metric`, as they never run plug-ins. `Metric` has the fields."""

    name: str
    version: str
    title: str
    definition: str
    lower_is_better: bool
    is_fraction: bool
    is_detail: bool

    @classmethod
    def of(cls, metric: Metric, version: str) -> Self:
        docstring = inspect.getdoc(metric.measure) if inspect.isfunction(metric.measure) else None
        summary = (docstring or "").partition("\n")[0]
        return cls(
            name=metric.name,
            version=version,
            title=str(metric.title or metric.name),
            definition=str(metric.definition or summary or "A metric from a plug-in, after the last task."),
            lower_is_better=bool(metric.lower_is_better),
            is_fraction=bool(metric.is_fraction),
            is_detail=bool(metric.is_detail),
        )


def check_metric_name(name: object) -> None:
    """Refuses a name that cannot be a column of its own."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        problem = f"the metric {name!r} needs a name of up to 60 small letters, digits and underscores."
        raise InputError(f"{problem} Its `title` may be any text.")
    if _TAKEN.fullmatch(name):
        raise InputError(f"the tables have their own use for the name '{name}'. Rename that metric.")
