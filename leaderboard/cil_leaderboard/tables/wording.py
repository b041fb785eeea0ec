"""The phrases that tables, notes and plots share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from cil_leaderboard.inputs.tracks import budgets

TRAINED_OUTSIDE = "Scored by cil-bench but trained outside it, so backbone, schedule and stored images are unchecked"
RECONSTRUCTION = "A reconstruction, not the authors' implementation"
OWN_METHOD = "A method or variation of cil-bench, which no paper has published"
OWN_MARK = "(cil-bench)"
RECONSTRUCTION_MARK = "†"
CAVEAT_MARK = "§"
# These explain the marks that every table has, by the column of the ranking that says whether a line has one.
MARK_LEGENDS = {"ours": f"{OWN_MARK} {OWN_METHOD}", "reconstruction": f"{RECONSTRUCTION_MARK} {RECONSTRUCTION}"}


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
    return f"{method} {OWN_MARK}" if is_ours else method


def marks_of(is_reconstruction: bool, has_own_caveat: bool) -> str:
    """Returns the signs that follow a method's title in a table, and that the notes under it explain."""
    return RECONSTRUCTION_MARK * bool(is_reconstruction) + CAVEAT_MARK * bool(has_own_caveat)


def caveats_in_words(line: Mapping[str, Any]) -> list[str]:
    """Returns all that a reader must know of one line of the ranking, where it is shown without its table's notes."""
    origins = {"ours": OWN_METHOD, "reconstruction": RECONSTRUCTION, "trained_outside": TRAINED_OUTSIDE}
    of_origin = [f"{origin}." for column, origin in origins.items() if line[column]]
    return [*of_origin, *json.loads(line["caveats"])]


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
