"""The columns that the leaderboard shows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    column: str
    title: str
    definition: str


RANKED_BY = "final_acc"
SHOWN = (
    Metric("final_acc", "Final", "Accuracy after the last task, among all classes, averaged over classes."),
    Metric("avg_inc_acc", "Avg. inc.", "The mean, over the steps, of the accuracy on the classes seen so far."),
    Metric("final_acc_task_aware", "Task-aware", "Final accuracy when the image's task is given."),
    Metric("forgetting", "Forgetting", "An old class's best earlier accuracy minus its last, averaged over them."),
    Metric("iou", "IoU", "How far the regions that prototypes highlight stay in place. 1 means no change."),
    Metric("iou_chance", "Chance IoU", "The IoU with the same prototype's region on another image of its class."),
)
AVERAGED = (
    *(metric.column for metric in SHOWN),
    *("avg_inc_acc_task_aware", "forgetting_clipped", "backward_transfer"),
    *("train_seconds", "parameters", "stored_bytes"),
)
VARIANT = f"{RANKED_BY}/"
"""Starts the columns of the final accuracy under other ways to predict, which parts name."""
TRACKS = {"exemplar_free": "no stored images", "exemplars": "with stored images", "bound": "bounds"}
