"""The metrics that the leaderboard shows and can rank by, and how each is written as text."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass


def fraction(value: float) -> str:
    """Returns a value such as an accuracy with three decimals."""
    # It is rounded first, or the order of a sum would decide a tie such as 0.2885.
    return f"{round(value, 12):z.3f}"


def any_number(value: float) -> str:
    """Returns a value of unknown scale with three decimals, or with three digits if it is very small or large."""
    is_moderate = value == 0 or 0.01 <= abs(value) < 1e5
    return fraction(value) if is_moderate else f"{value:.2e}"


class InUnits:
    """Writes a value in the largest unit that fits, as in `1.5 MB` or `40 kB`.

    Each unit is its size and its name, and the largest comes first.
    """

    def __init__(self, *units: tuple[float, str]) -> None:
        self.units = units

    def __call__(self, value: float) -> str:
        fitting = [(size, name) for size, name in self.units if value >= size]
        size, name = fitting[0] if fitting else self.units[-1]
        amount = value / size
        decimals = 1 if size > 1 and 0 < amount < 9.95 else 0
        return f"{amount:.{decimals}f} {name}".rstrip()


@dataclass(frozen=True)
class Metric:
    """A number that the tables can show.

    Attributes:
        column: Its name in results.csv.
        title: The heading of its column.
        definition: The sentence that explains it to a reader.
        lower_is_better: Whether the lowest value ranks first.
        shown: The function that writes a value as text.
        is_cost: Whether it measures what a method uses up. Costs are shown without intervals.
        is_detail: Whether a metric from a plug-in is left out where space is short.
    """

    column: str
    title: str
    definition: str
    lower_is_better: bool = False
    shown: Callable[[float], str] = fraction
    is_cost: bool = False
    is_detail: bool = False

    @property
    def is_fraction(self) -> bool:
        """Whether it can be shown in percent."""
        return self.shown is fraction


METRICS = {
    metric.column: metric
    for metric in (
        Metric("final_acc", "Final", "Accuracy after the last task, among all classes, averaged over classes."),
        Metric("avg_inc_acc", "Avg. inc.", "The mean, over the steps, of the accuracy on the classes seen so far."),
        Metric("anytime_acc", "Anytime", "The mean accuracy over all evaluations, within the tasks and after them."),
        Metric("final_acc_task_aware", "Task-aware", "Final accuracy when the image's task is given."),
        Metric("avg_inc_acc_task_aware", "Avg. task-aware", "The mean, over the steps, of the task-aware accuracy."),
        Metric("final_acc_top5", "Top-5", "Final accuracy when any of the five highest scores may be right."),
        Metric("avg_inc_acc_top5", "Avg. top-5", "The mean, over the steps, of the top-5 accuracy."),
        Metric(
            "forgetting",
            "Forgetting",
            "An old class's best earlier accuracy minus its last, averaged.",
            lower_is_better=True,
        ),
        Metric(
            "forgetting_clipped",
            "Clipped forgetting",
            "Forgetting, where a class that gained counts as 0.",
            lower_is_better=True,
        ),
        Metric("backward_transfer", "Backward transfer", "An old class's last accuracy minus its first, averaged."),
        Metric(
            "iou",
            "IoU",
            "Intersection over union of the region that a prototype highlights, when its class was taught and later. "
            "1 means no change.",
        ),
        Metric("iou_chance", "Chance IoU", "The IoU with the same prototype's region on another image of its class."),
        Metric(
            "explanation_size",
            "Expl. size",
            "How many prototypes give 90% of the evidence for a prediction, after the last task.",
            lower_is_better=True,
            shown="{:.1f}".format,
        ),
        Metric(
            "train_seconds",
            "Time",
            "Training time, without evaluation. It grows when trials share a core or a GPU.",
            lower_is_better=True,
            shown=InUnits((3600, "h"), (60, "min"), (1, "s")),
            is_cost=True,
        ),
        Metric(
            "parameters",
            "Params",
            "Parameters of the final network, frozen ones included.",
            lower_is_better=True,
            shown=InUnits((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")),
            is_cost=True,
        ),
        Metric(
            "stored_bytes",
            "Carried",
            "What is kept besides one backbone and its head: images, statistics, prompts, adapters, other backbones.",
            lower_is_better=True,
            shown=InUnits((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")),
            is_cost=True,
        ),
        Metric(
            "stored_images",
            "Images",
            "The training images that it holds after the last task.",
            lower_is_better=True,
            shown="{:,.0f}".format,
            is_cost=True,
        ),
        Metric(
            "flops",
            "FLOPs",
            "Operations to predict one image after the last task. A multiplication and an addition count as two.",
            lower_is_better=True,
            shown=InUnits((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")),
            is_cost=True,
        ),
    )
}
# The metric that ranks unless the user chooses another.
RANKED_BY = "final_acc"
RANKABLE = [column for column in METRICS if column != "iou_chance"]
# A part may offer other ways to predict. The final accuracy of each has a column whose name starts with this.
VARIANT_PREFIX = "final_acc/"
_VARIANTS = {
    "compensated": "with ICICLE's bias compensation, which adds an offset to each old task's logits",
    "uncompensated": "without the offsets that ICICLE's bias compensation adds to old tasks' logits",
    "uncorrected": "without BiC's scale and shift of each task's logits",
    "unaligned": "before the method rescaled or retrained its head to treat old and new classes alike",
}


# These are the metrics that plug-ins add to a study, by their columns.
AddedMetrics = Mapping[str, Metric]


def metric_of(column: str, added: AddedMetrics | None = None) -> Metric:
    """Returns the metric of a column of results.csv, which may be an `added` one or that of another way to predict."""
    if column in METRICS:
        return METRICS[column]
    if added and column in added:
        return added[column]
    name = column.removeprefix(VARIANT_PREFIX)
    way = _VARIANTS.get(name, f"by the further way to predict that a part offers under the name '{name}'")
    return Metric(column, name.capitalize(), f"The final accuracy of the same networks, {way}.")


def variant_columns(columns: Iterable[str]) -> list[str]:
    """Returns those of the columns that hold the final accuracy of another way to predict."""
    return [column for column in columns if column.startswith(VARIANT_PREFIX)]


def with_chance(columns: Iterable[str]) -> list[str]:
    """Returns the columns without repeats, and with `iou_chance` after `iou`, which says nothing without it."""
    completed = []
    for column in columns:
        completed.append(column)
        if column == "iou":
            completed.append("iou_chance")
    return list(dict.fromkeys(completed))
