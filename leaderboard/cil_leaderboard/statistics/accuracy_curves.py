"""Averages accuracy.csv and metrics.csv over seeds, for the plots on the page and in print.

In those tables, `step` is the number of tasks learned so far, and `task` is the task whose images were tested.
"""

import pandas as pd

from cil_leaderboard.statistics.significance import half_width

_EVALUATION_COLUMNS = ["setting", "method", "step"]


def accuracy_curves(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Returns the accuracy on all classes seen after each task, indexed by setting, method and `step`.

    Its columns are the `mean` over seeds, its `mean_std` and `mean_ci95`, and the number of `classes` seen.
    """
    # Tasks may differ in size, so each is weighted by its number of classes.
    weighted = accuracy.assign(weighted_acc=accuracy.acc * accuracy.classes)
    totals = weighted.groupby([*_EVALUATION_COLUMNS, "seed"])[["weighted_acc", "classes"]].sum()
    by_seed = totals.assign(acc=totals.weighted_acc / totals.classes).astype({"acc": float})
    return _over_seeds(by_seed, "acc")


def metric_curves(metrics: pd.DataFrame, name: str) -> pd.DataFrame:
    """Returns a plug-in's metric after each task, in the form of `accuracy_curves`. `seeds` counts its values."""
    return _over_seeds(metrics[metrics["name"] == name], "value")


def _over_seeds(by_seed: pd.DataFrame, column: str) -> pd.DataFrame:
    evaluations = by_seed.groupby(_EVALUATION_COLUMNS)
    curves = evaluations[column].agg(mean="mean", mean_std="std", seeds="count")
    return curves.assign(classes=evaluations.classes.first(), mean_ci95=half_width(curves.mean_std, curves.seeds))


def accuracy_matrices(accuracy: pd.DataFrame) -> pd.Series:
    """Returns the mean accuracy on each task after each task, indexed by setting, method, `step` and `task`."""
    return accuracy.groupby([*_EVALUATION_COLUMNS, "task"]).acc.mean()
