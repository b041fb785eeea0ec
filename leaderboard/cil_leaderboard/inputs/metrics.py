"""The measures that the leaderboard shows and can rank by."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


def fraction(value: float) -> str:
    # Rounded first, or the order of a sum would decide a tie such as 0.2885.
    return f"{round(value, 12):z.3f}"


def _in_units(*units: tuple[float, str]) -> Callable[[float], str]:
    def shown(value: float) -> str:
        size, name = next((unit for unit in units if value >= unit[0]), units[-1])
        return f"{value / size:.{int(0 < value / size < 9.95 and size > 1)}f} {name}".rstrip()

    return shown


@dataclass(frozen=True)
class Metric:
    column: str
    title: str
    definition: str
    lower_is_better: bool = False
    shown: Callable[[float], str] = fraction
    is_cost: bool = False

    @property
    def is_fraction(self) -> bool:
        return self.shown is fraction


METRICS = {
    metric.column: metric
    for metric in (
        Metric("final_acc", "Final", "Accuracy after the last task, among all classes, averaged over classes."),
        Metric("avg_inc_acc", "Avg. inc.", "The mean, over the steps, of the accuracy on the classes seen so far."),
        Metric("final_acc_task_aware", "Task-aware", "Final accuracy when the image's task is given."),
        Metric("avg_inc_acc_task_aware", "Avg. task-aware", "The mean, over the steps, of the task-aware accuracy."),
        Metric("final_acc_top5", "Top-5", "Final accuracy when any of the five highest scores may be right."),
        Metric("avg_inc_acc_top5", "Avg. top-5", "The mean, over the steps, of the top-5 accuracy."),
        Metric("forgetting", "Forgetting", "An old class's best earlier accuracy minus its last, averaged.", True),
        Metric("forgetting_clipped", "Clipped forgetting", "Forgetting, where a class that gained counts as 0.", True),
        Metric("backward_transfer", "Backward transfer", "An old class's last accuracy minus its first, averaged."),
        Metric("iou", "IoU", "How far the regions that prototypes highlight stay in place. 1 means no change."),
        Metric("iou_chance", "Chance IoU", "The IoU with the same prototype's region on another image of its class."),
        Metric(
            "explanation_size",
            "Expl. size",
            "How many prototypes give 90% of the evidence for a prediction, after the last task.",
            True,
            "{:.1f}".format,
        ),
        Metric(
            "train_seconds",
            "Time",
            "Training time, without evaluation. It grows when trials share a core or a GPU.",
            True,
            _in_units((3600, "h"), (60, "min"), (1, "s")),
            is_cost=True,
        ),
        Metric(
            "parameters",
            "Params",
            "Parameters of the final network, frozen ones included.",
            True,
            _in_units((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")),
            is_cost=True,
        ),
        Metric(
            "stored_bytes",
            "Carried",
            "What is kept besides one backbone and its head: images, statistics, prompts, adapters, other backbones.",
            True,
            _in_units((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")),
            is_cost=True,
        ),
        Metric(
            "stored_images",
            "Images",
            "The training images that it holds after the last task.",
            True,
            "{:,.0f}".format,
            is_cost=True,
        ),
        Metric(
            "flops",
            "FLOPs",
            "Operations to predict one image after the last task. A multiplication and an addition count as two.",
            True,
            _in_units((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")),
            is_cost=True,
        ),
    )
}
RANKED_BY = "final_acc"
RANKABLE = [column for column in METRICS if column != "iou_chance"]
VARIANT = f"{RANKED_BY}/"
"""Starts the columns of the final accuracy under other ways to predict, which parts name."""
BOUND = "bound"
TRACKS = {"exemplar_free": "No stored images", "exemplars": "With stored images", BOUND: "Bound: all images kept"}
TABLE = ["setting", "backbone"]
"""Results that differ in these are never in one table."""


def metric_of(column: str) -> Metric:
    if column in METRICS:
        return METRICS[column]
    name = column.removeprefix(VARIANT)
    return Metric(column, name.capitalize(), f"The final accuracy of the same networks, predicting as '{name}'.")


def with_chance(columns: Iterable[str]) -> list[str]:
    """An IoU says nothing without its chance level, which therefore follows it."""
    return list(dict.fromkeys(name for column in columns for name in [column, *["iou_chance"] * (column == "iou")]))
