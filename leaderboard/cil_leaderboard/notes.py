"""What a reader must know before quoting a table."""

from collections.abc import Sequence

import pandas as pd

from cil_leaderboard.metrics import BOUND, Metric
from cil_leaderboard.ranking import MAX_COMPARED
from cil_leaderboard.statistics import LEVEL

_MAX_NAMED = 12


def verdict(lines: pd.DataFrame, metric: Metric) -> str:
    """On the winner of one track's lines."""
    ranked = lines.dropna(subset="rank")
    if len(ranked) < 2:
        return ""
    if len(ranked) > MAX_COMPARED:
        return f"Over {MAX_COMPARED} methods are not compared in pairs, so none is called the winner."
    leader = ranked.iloc[0]
    if leader.winner:
        largest = ranked.p_vs_leader.max()
        return f"{leader.method} leads every ranked rival on {metric.column} (corrected p ≤ {max(largest, 1e-3):.3f})."
    if ranked.seeds.max() < 2:
        return "No winner: one seed cannot separate methods."
    close = ranked.method[ranked.p_vs_leader >= LEVEL].tolist()
    rivals = "any rival" if len(close) == len(ranked) - 1 > 2 else _listed(close)
    return f"No single winner: these seeds cannot separate {leader.method} from {rivals}."


def notes(lines: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    found = []
    for (method, error), failed in rows[rows.status == "failed"].groupby(["method", "error"], sort=False):
        seeds = f"seed{'s' * (len(failed) > 1)} {', '.join(map(str, failed.seed))}"
        found.append(f"{method} failed on {seeds}: {' '.join(error.split())[:500]}")
    if len(rebuilt := lines.method[lines.reconstruction]):
        found.append(f"A reconstruction, not the authors' implementation: {_listed(rebuilt, len(rebuilt))}.")
    if (leaked := rows.leaked_images.max()) > 0:
        found.append(f"{leaked:,.0f} of the test images are also training images.")
    if rows[rows.track != BOUND].groupby("method").seed.agg(frozenset).nunique() > 1:
        found.append("The methods ran on different seeds. Pairs are compared on the seeds that they share.")
    if rows.device[rows.device != ""].nunique() > 1:
        found.append("The methods ran on different devices, so their times are not comparable.")
    if rows.precision[rows.precision != ""].nunique() > 1:
        low = rows.method[rows.precision == "bfloat16"].unique()
        found.append(f"Trained in bfloat16, unlike the rest: {_listed(low)}.")
    for note, methods in rows[rows.notes != ""].groupby("notes", sort=False).method:
        found.append(f"{_listed(methods.unique())}: {note}")
    for method, constant in rows.groupby("method", sort=False).constant_maps.sum().items():
        if constant:
            found.append(f"{method}: {constant} pairs of maps were left out of the IoU because one was constant.")
    return found


def _listed(names: Sequence[str], most: int = _MAX_NAMED) -> str:
    names = list(names)
    # Labels may hold commas.
    joined = ("; " if any("," in name for name in names) else ", ").join(names[:most])
    return joined + f" and {len(names) - most} more" * (len(names) > most)
