"""Averages seeds and ranks methods."""

from typing import Any

import pandas as pd

from cil_leaderboard.metrics import AVERAGED, RANKED_BY, TRACKS, VARIANT

_DESCRIPTIONS = ("backbone", "head", "tuning")


def rank(results: pd.DataFrame) -> pd.DataFrame:
    """A line per setting and method, best first within each track.

    A method with a failed or missing seed gets no rank: the mean of its surviving seeds would flatter it.
    """
    groups = results.groupby(["setting", "track", "method"], sort=False)
    lines = pd.DataFrame([_line(rows) for _, rows in groups])
    lines["rank"] = (
        lines[RANKED_BY]
        .round(12)
        .where(lines.status == "finished")
        .groupby([lines.setting, lines.track])
        .rank(ascending=False, method="min")
        .astype("Int64")
    )
    order = {"setting": list(results.setting.unique()), "track": list(TRACKS)}
    return lines.sort_values(
        ["setting", "track", "rank"],
        key=lambda column: column.map(order[column.name].index) if column.name in order else column,
        kind="stable",
        ignore_index=True,
    )


def variant_columns(results: pd.DataFrame) -> list[str]:
    return [column for column in results.columns if column.startswith(VARIANT)]


def _line(rows: pd.DataFrame) -> dict[str, Any]:
    finished = rows[rows.status == "finished"]
    statuses = set(rows.status)
    line = {
        **rows.iloc[0][["setting", "track", "method", "reconstruction"]],
        "rank": None,
        "status": "failed" if "failed" in statuses else "incomplete" if "pending" in statuses else "finished",
        "seeds": len(finished),
        "planned_seeds": len(rows),
    }
    for column in [*AVERAGED, *variant_columns(rows)]:
        values = finished[column].astype("float64")
        line |= {column: values.mean(), f"{column}_std": values.std()}
    return line | {column: ", ".join(rows[column].dropna().unique()) for column in _DESCRIPTIONS}
