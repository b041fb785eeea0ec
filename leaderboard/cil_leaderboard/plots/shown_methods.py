"""Chooses the methods that a plot shows, and says which it leaves out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cil_leaderboard.inputs.tracks import TRACK
from cil_leaderboard.tables.notes import listed


@dataclass(frozen=True)
class Choice:
    lines: pd.DataFrame
    """Those shown, in the table's order."""
    omissions: str


def choose(lines: pd.DataFrame, most: int, measure: str, lacks: pd.Series | None = None, why: str = "") -> Choice:
    """Too many lines are thinned in the middle of each track, so that the plot keeps the range of `measure`.

    `lacks` marks the lines that have nothing to show, for the reason `why`.
    """
    finished = lines.seeds > 0
    able = lines[finished if lacks is None else finished & ~lacks]
    places = able.groupby(TRACK)[measure]
    from_an_end = np.minimum(*(places.rank(method="first", ascending=up, na_option="bottom") for up in (True, False)))
    shown = able.loc[from_an_end.nsmallest(most).index.sort_values()]
    left_out = {
        "Left out for space, from the middle of the range": able.method.drop(shown.index),
        why: lines.method[finished].drop(able.index),
        "No finished seed": lines.method[~finished],
    }
    reasons = [f"{reason}: {listed(methods, 30)}." for reason, methods in left_out.items() if len(methods)]
    return Choice(shown, " ".join([f"{len(shown)} of {len(lines)} methods are shown.", *reasons]) if reasons else "")
