"""What a reader must know before quoting a table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from cil_leaderboard.inputs.metrics import BOUND, RANKABLE, Metric
from cil_leaderboard.inputs.tracks import track_title
from cil_leaderboard.statistics.ranking import MAX_COMPARED
from cil_leaderboard.statistics.significance import LEVEL

_MAX_NAMED = 12


def legend(lines: pd.DataFrame, metric: Metric) -> str:
    opening = f"Measured on test images, and ranked by {metric.column}."
    if lines.seeds.max() < 2:
        return f"{opening} A cell is the result of one seed, so there are no intervals and no tests."
    return (
        f"{opening} A cell is the mean over seeds ± its 95% interval. "
        + "A result of one seed has none. " * bool((lines.seeds == 1).any())
        + "Bold marks a leader that beats every ranked method of its track in paired t-tests, corrected for their "
        "number. Tracks are not tested against each other."
    )


def ranked_by(markdown: str) -> str | None:
    """The metric that a leaderboard.md is ranked by."""
    found = re.search(r"^Measured on test images, and ranked by (\w+)\.", markdown, re.MULTILINE)
    return found[1] if found and found[1] in RANKABLE else None


def verdict(lines: pd.DataFrame, metric: Metric, others: pd.DataFrame) -> str:
    """On the winner of one track's lines. `others` are the table's lines in other tracks."""
    ranked = lines.dropna(subset="rank")
    track = lines.track.iloc[0]
    if track == BOUND or (ranked.empty and others.empty):
        return ""
    found = _comparison(ranked, metric)
    untested = [
        f"{listed(methods)} ({reason})"
        for reason, methods in {
            "no rank": lines.method[lines["rank"].isna()],
            "another budget": others.method[others.track == track],
            "another track": others.method[~others.track.isin([track, BOUND])],
        }.items()
        if len(methods) and ranked.is_tested.any()
    ]
    title = track_title(track, lines.memory.iloc[0])
    return f"{title}: {found}" + f" Not tested against {' or '.join(untested)}." * bool(untested)


def _comparison(ranked: pd.DataFrame, metric: Metric) -> str:
    if len(ranked) < 2:
        return f"no test was possible, as {'only ' + ranked.method.iloc[0] if len(ranked) else 'no method'} is ranked."
    if len(ranked) > MAX_COMPARED:
        return f"no winner, as over {MAX_COMPARED} methods are not tested in pairs."
    leader = ranked.method.iloc[0]
    rivals = ranked.iloc[1:]
    if ranked.seeds.max() < 2:
        return "no winner, as no test is possible on one seed."
    tested = rivals[rivals.is_tested]
    beaten, close = (tested.method[is_so] for is_so in (tested.p_vs_leader < LEVEL, tested.p_vs_leader >= LEVEL))
    if ranked.winner.iloc[0]:
        largest = max(tested.p_vs_leader.max(), 1e-3)
        return f"{leader} beats {listed(beaten)} on {metric.column} (corrected p ≤ {largest:.3f})."
    sentences = [f"no single winner on {metric.column}."]
    sentences += [f"{leader} beats {listed(beaten)}."] * bool(len(beaten))
    sentences += [f"These seeds cannot separate {leader} from {listed(close)}."] * bool(len(close))
    if len(untestable := rivals.method[~rivals.is_tested]):
        reason = "that needs two shared seeds whose differences vary"
        sentences.append(f"No test of {leader} against {listed(untestable)} was possible: {reason}.")
    return " ".join(sentences)


def notes(lines: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    found = []
    for (method, error), failed in rows[rows.status == "failed"].groupby(["method", "error"], sort=False):
        seeds = f"seed{'s' * (len(failed) > 1)} {', '.join(map(str, failed.seed))}"
        found.append(f"{method} failed on {seeds}: {' '.join(error.split())[:500]}")
    if len(rebuilt := lines.method[lines.reconstruction]):
        found.append(f"A reconstruction, not the authors' implementation: {listed(rebuilt, len(rebuilt))}.")
    if (leaked := rows.leaked_images.max()) > 0:
        found.append(f"{leaked:,.0f} of the test images are also training images.")
    found += _cautions(rows)
    if rows[rows.track != BOUND].groupby("method").seed.agg(frozenset).nunique() > 1:
        found.append("The methods ran on different seeds. Pairs are compared on the seeds that they share.")
    if rows.device[rows.device != ""].nunique() > 1:
        found.append("The methods ran on different devices, so their times are not comparable.")
    if rows.engine.nunique() > 1:
        found.append("The methods ran on releases of cil-bench that train or evaluate differently.")
    if len(libraries := rows.libraries.dropna().astype(str).str.split("; ").explode().unique()) > 1:
        found.append(f"The trials ran on different libraries: {listed(libraries)}.")
    if rows.precision[rows.precision != ""].nunique() > 1:
        low = rows.method[rows.precision == "bfloat16"].unique()
        found.append(f"Trained in bfloat16, unlike the rest: {listed(low)}.")
    for note, methods in rows[rows.notes != ""].groupby("notes", sort=False).method:
        found.append(f"{listed(methods.unique())}: {note}")
    for method, constant in rows.groupby("method", sort=False).constant_maps.sum().items():
        if constant:
            found.append(f"{method}: {constant} pairs of maps were left out of the IoU because one was constant.")
    return found


def _cautions(rows: pd.DataFrame) -> Iterator[str]:
    """One that concerns only some methods names them."""
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for method, cautions in rows[["method", "cautions"]].dropna().drop_duplicates().to_numpy():
        for caution in json.loads(cautions):
            concerned[caution][method] = None
    for caution, methods in concerned.items():
        yield caution if len(methods) == rows.method.nunique() else f"{listed(list(methods))}: {caution}"


def listed(names: Sequence[str], most: int = _MAX_NAMED) -> str:
    names = list(names)
    # Labels may hold commas.
    joined = ("; " if any("," in name for name in names) else ", ").join(names[:most])
    return joined + f" and {len(names) - most} more" * (len(names) > most)
