"""Chooses the methods that a plot shows, and says which it leaves out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cil_leaderboard.inputs.tracks import TRACK_COLUMNS
from cil_leaderboard.tables.wording import listed


@dataclass(frozen=True)
class Choice:
    """The `lines` that a plot shows, in the table's order, and the sentences on its `omissions`."""

    lines: pd.DataFrame
    omissions: str


def choose(lines: pd.DataFrame, most: int, metric: str, lacks: pd.Series | None = None, why: str = "") -> Choice:
    """Chooses at most `most` lines, from both ends of each track, so that the plot keeps the range of `metric`.

    `lacks` marks the lines that have nothing to show in this plot, and `why` tells the reader the reason.
    """
    has_seeds = lines.seeds > 0
    drawable = lines[has_seeds] if lacks is None else lines[has_seeds & ~lacks]
    scores = drawable.groupby(TRACK_COLUMNS)[metric]
    from_lowest = scores.rank(method="first", ascending=True, na_option="bottom")
    from_highest = scores.rank(method="first", ascending=False, na_option="bottom")
    from_nearer_end = np.minimum(from_lowest, from_highest)
    shown = drawable.loc[from_nearer_end.nsmallest(most).index.sort_values()]

    left_out = {
        "Left out for space, from the middle of the range": drawable.method.drop(shown.index),
        why: lines.method[has_seeds].drop(drawable.index),
        "No finished seed": lines.method[~has_seeds],
    }
    sentences = [f"{reason}: {listed(methods, most=30)}." for reason, methods in left_out.items() if len(methods)]
    if sentences:
        sentences.insert(0, f"{len(shown)} of {len(lines)} methods are shown.")
    return Choice(shown, " ".join(sentences))
