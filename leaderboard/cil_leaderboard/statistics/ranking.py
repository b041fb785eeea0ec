"""Averages seeds, ranks methods, and finds out which of them the seeds can tell apart."""

import numpy as np
import pandas as pd

from cil_leaderboard.inputs.metrics import BOUND, METRICS, TABLE, VARIANT, Metric
from cil_leaderboard.inputs.tracks import TRACK, by_track
from cil_leaderboard.statistics.significance import LEVEL, against_leader, compare, half_width

MAX_COMPARED = 200
_TRACK = [*TABLE, *TRACK]
_LINE = [*_TRACK, "method"]
_PAIR_COLUMNS = [*_TRACK, "metric", "method", "rival", "seeds", "difference", "difference_ci95", "p", "p_holm"]
_PAIR_COLUMNS += ["is_tested"]


def rank(results: pd.DataFrame, metric: Metric) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A line per table and method, best first within each track; and a line per pair of a track's ranked methods.

    A method with a failed or missing seed gets no rank: the mean of its surviving seeds would flatter it.
    """
    lines = _averages(results)
    scores = lines[metric.column].round(12).where((lines.status == "finished") & (lines.track != BOUND))
    ranks = scores.groupby([lines[key] for key in _TRACK]).rank(ascending=metric.lower_is_better, method="min")
    lines["rank"] = ranks.astype("Int64")
    lines["ranked_by"] = metric.column
    track_numbers = {line: number for number, (_, of_track) in enumerate(by_track(lines)) for line in of_track.index}
    places = {"table": lines.groupby(TABLE, sort=False).ngroup(), "track": lines.index.map(track_numbers)}
    lines = lines.loc[pd.DataFrame(places | {"rank": ranks}).sort_values([*places, "rank"]).index]
    return _with_comparisons(lines.reset_index(drop=True), results, metric)


def variant_columns(results: pd.DataFrame) -> list[str]:
    return [column for column in results.columns if column.startswith(VARIANT)]


def _averages(results: pd.DataFrame) -> pd.DataFrame:
    is_in = pd.DataFrame({state: results.status == state for state in ("finished", "failed", "pending")})
    measures = results[[*METRICS, *variant_columns(results)]].astype("float64").where(is_in.finished, axis=0)
    keys = [results[key] for key in _LINE]
    groups, states, values = (table.groupby(keys, sort=False) for table in (results, is_in, measures))
    seeds = states.sum()
    means = values.mean()
    spreads = values.std()
    # Some seeds' records may lack these, and a mean of the other seeds would pass for that of all.
    for column in ("final_acc_top5", "avg_inc_acc_top5", "explanation_size", "flops", "stored_images"):
        means[column] = means[column].where(values[column].count() == seeds.finished)
    intervals = half_width(spreads, values.count())
    columns = {
        "reconstruction": groups.reconstruction.any(),
        "rank": None,
        "status": np.select([seeds.failed > 0, seeds.pending > 0], ["failed", "incomplete"], "finished"),
        "seeds": seeds.finished,
        "planned_seeds": groups.size(),
    }
    for column, interval in zip(measures, intervals.T, strict=True):
        columns |= {column: means[column], f"{column}_std": spreads[column], f"{column}_ci95": interval}
    for column in ("head", "tuning", "device"):
        columns[column] = groups[column].agg(lambda texts: ", ".join(filter(None, dict.fromkeys(texts))))
    return pd.DataFrame(columns | {"ours": groups.ours.any()}).reset_index()


def _with_comparisons(lines: pd.DataFrame, results: pd.DataFrame, metric: Metric) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Adds each line's corrected p-value against its track's leader, and marks a leader that beats all the others."""
    lines = lines.assign(p_vs_leader=np.nan, winner=False, is_tested=False)
    rows_of = results.groupby(_TRACK, sort=False)
    pairs = []
    for track, ranked in lines.dropna(subset="rank").groupby(_TRACK, sort=False):
        if not 1 < len(ranked) <= MAX_COMPARED:
            continue
        methods = ranked.method.to_numpy()
        scores = rows_of.get_group(track).pivot(index="method", columns="seed", values=metric.column).loc[methods]
        found = compare(scores.astype("float64").to_numpy())
        of_leader = found["first"] == 0
        # On the seeds that they share, a rival can be ahead of the leader.
        is_ahead = found["difference"][of_leader] * (-1 if metric.lower_is_better else 1) > 0
        p_values = np.where(is_ahead, against_leader(found["p"][of_leader]), 1.0)
        lines.loc[ranked.index[1:], "p_vs_leader"] = p_values
        lines.loc[ranked.index[1:], "is_tested"] = found["is_tested"][of_leader]
        lines.loc[ranked.index[0], "winner"] = bool((p_values < LEVEL).all())
        names = {"metric": metric.column, "method": methods[found["first"]], "rival": methods[found["second"]]}
        pairs.append(pd.DataFrame(dict(zip(_TRACK, track, strict=True)) | names | found)[_PAIR_COLUMNS])
    return lines, pd.concat(pairs, ignore_index=True) if pairs else pd.DataFrame(columns=_PAIR_COLUMNS)
