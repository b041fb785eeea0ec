"""What the plots on the page and in print both show, computed once."""

import pandas as pd

from cil_leaderboard.inputs.tracks import budgets
from cil_leaderboard.statistics.significance import half_width

NAME = ["setting", "method"]


def accuracy_curves(accuracy: pd.DataFrame) -> pd.DataFrame:
    """By setting, method and step: the `classes` seen, and the `mean` and `interval` of the accuracy on them."""
    keys = [*NAME, "step", "seed"]
    totals = accuracy.assign(right=accuracy.acc * accuracy.classes).groupby(keys)[["right", "classes"]].sum()
    steps = totals.assign(acc=totals.right / totals.classes).astype({"acc": float}).groupby(keys[:-1])
    curves = steps.acc.agg(["mean", "std", "count"]).assign(classes=steps.classes.first())
    return curves.assign(interval=half_width(curves["std"], curves["count"]))


def accuracy_matrices(accuracy: pd.DataFrame) -> pd.Series:
    """The mean over seeds, by setting, method, step and task."""
    return accuracy.groupby([*NAME, "step", "task"]).acc.mean()


def titles(lines: pd.DataFrame) -> list[str]:
    """A plot has no headings or columns, so a name says if its method lacks seeds, and which budget it has."""
    has_several_budgets = len(budgets(lines)) > 1
    found = []
    for line in lines.itertuples():
        title = f"{line.method} (ours)" if line.ours else line.method
        if has_several_budgets and line.memory:
            title += f" ({line.memory})"
        if line.status != "finished":
            title += f" ({line.seeds} of {line.planned_seeds} seeds)"
        found.append(title)
    return found
