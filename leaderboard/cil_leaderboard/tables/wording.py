"""The phrases that tables, notes and plots share."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import pandas as pd

from cil_leaderboard.inputs.tracks import budgets

TRAINED_OUTSIDE = "Scored by cil-bench but trained outside it, so backbone, schedule and stored images are unchecked"


def listed(names: Iterable[str], most: int = 12) -> str:
    """Joins the first `most` names and counts the rest, as in `lwf, ewc and 3 more`."""
    names = list(names)
    # A method's label may hold commas.
    separator = "; " if any("," in name for name in names) else ", "
    text = separator.join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most} more"
    return text


def joined(sentences: Iterable[str]) -> str:
    """Joins the sentences that are not empty."""
    return " ".join(sentence for sentence in sentences if sentence)


def seeds_in_words(count: int) -> str:
    """Returns `1 seed` or `3 seeds`."""
    return f"{count} seeds" if count > 1 else f"{count} seed"


def describe_split(sizes: Sequence[int]) -> str:
    """Describes the tasks' sizes. For example, `50 + 10×5` is a task of 50 classes, and then 10 tasks of 5."""
    terms = []
    for size, equal_tasks in groupby(sizes):
        count = len(list(equal_tasks))
        terms.append(f"{count}×{size}" if count > 1 else str(size))
    return " + ".join(terms)


def method_title(method: str, is_ours: bool, is_trained_outside: bool = False) -> str:
    """Returns a method's label, with a mark if it is our own variation, or if another loop than ours trained it."""
    if is_trained_outside:
        return f"{method} (trained outside)"
    return f"{method} (ours)" if is_ours else method


def plot_titles(lines: pd.DataFrame) -> list[str]:
    """Returns each line's name in a plot. A plot has no columns, so the name tells of budgets and missing seeds."""
    has_several_budgets = len(budgets(lines)) > 1
    titles = []
    for line in lines.itertuples():
        title = method_title(line.method, line.ours, line.trained_outside)
        if has_several_budgets and line.memory:
            title += f" ({line.memory})"
        if line.status != "finished":
            title += f" ({line.seeds} of {line.planned_seeds} seeds)"
        titles.append(title)
    return titles
