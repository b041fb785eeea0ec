"""Writes the legend above the tables, and reads from a stored one which metric ranks."""

import re

import pandas as pd

from cil_leaderboard.inputs.metrics import Metric

_OPENING = "Measured on test images, and ranked by"


def legend(lines: pd.DataFrame, metric: Metric) -> str:
    """Returns the sentences that say how to read a cell."""
    sentences = [f"{_OPENING} {metric.column}."]
    if lines.seeds.max() < 2:
        sentences.append("A cell is the result of one seed, so there are no intervals and no tests.")
        return " ".join(sentences)
    sentences.append("A cell is the mean over seeds ± its 95% interval.")
    if (lines.seeds == 1).any():
        sentences.append("A result of one seed has none.")
    sentences.append(
        "Bold marks a leader that beats every ranked method of its track in paired t-tests, corrected for their "
        "number. Tracks are not tested against each other."
    )
    return " ".join(sentences)


def ranked_by(markdown: str) -> str | None:
    """Returns the metric that the text of a leaderboard.md is ranked by, or None if it names none."""
    match = re.search(rf"^{_OPENING} (\w+)\.", markdown, re.MULTILINE)
    return match[1] if match else None
