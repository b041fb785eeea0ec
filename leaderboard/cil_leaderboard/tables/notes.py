"""Writes the notes under a table, which say what a reader must know before quoting it."""

from collections.abc import Iterator

import pandas as pd

from cil_leaderboard.inputs.tracks import BOUND
from cil_leaderboard.statistics.caveats import methods_by_caveat
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.wording import CAVEAT_MARK, MARK_LEGENDS, TRAINED_OUTSIDE, listed

_MAX_ERROR_LENGTH = 500


def notes(contest: Contest) -> Iterator[str]:
    """Yields the notes on a contest, with its failures first."""
    rows = contest.rows
    yield from _failures(rows)
    lines = contest.lines
    origins = MARK_LEGENDS | {"trained_outside": TRAINED_OUTSIDE}
    for column, origin in origins.items():
        methods = lines.method[lines[column]]
        if len(methods):
            yield f"{origin}: {listed(methods, most=len(methods))}."
    for caveat, marked in methods_by_caveat(lines).items():
        yield f"{CAVEAT_MARK} {listed(marked, most=len(marked))}: {caveat}" if marked else caveat
    yield from _unequal_conditions(rows)
    for method, count in rows.groupby("method", sort=False).constant_maps.sum().items():
        if count:
            yield f"{method}: {count} pairs of maps were left out of the IoU because one was constant."


def _failures(rows: pd.DataFrame) -> Iterator[str]:
    """Yields a note for each method and error, with the seeds that it struck."""
    for (method, error), failed in rows[rows.status == "failed"].groupby(["method", "error"], sort=False):
        noun = "seeds" if len(failed) > 1 else "seed"
        seeds = ", ".join(map(str, failed.seed))
        on_one_line = " ".join(error.split())
        yield f"{method} failed on {noun} {seeds}: {on_one_line[:_MAX_ERROR_LENGTH]}"


def _unequal_conditions(rows: pd.DataFrame) -> Iterator[str]:
    """Yields a note on each way in which the methods did not run alike."""
    seed_sets = rows[rows.track != BOUND].groupby("method").seed.agg(frozenset)
    if seed_sets.nunique() > 1:
        yield "The methods ran on different seeds. Pairs are compared on the seeds that they share."
    if rows.device[rows.device != ""].nunique() > 1:
        yield "The methods ran on different devices, so their times are not comparable."
    if rows.engine.nunique() > 1:
        yield "The methods ran on releases of cil-bench that train or evaluate differently."
    # A trial that was resumed on other libraries lists them all.
    libraries = rows.libraries.dropna().astype(str).str.split("; ").explode().unique()
    if len(libraries) > 1:
        yield f"The trials ran on different libraries: {listed(libraries)}."
    if rows.precision[rows.precision != ""].nunique() > 1:
        in_bfloat16 = rows.method[rows.precision == "bfloat16"].unique()
        yield f"Trained in bfloat16, unlike the rest: {listed(in_bfloat16)}."
    if (rows.validation == 0).any() and (rows.validation > 0).any():
        holding_out = rows.method[rows.validation > 0].unique()
        yield f"Trained without their validation images, unlike the rest: {listed(holding_out)}."
