"""Averages seeds, ranks methods, and finds out which of them the seeds can tell apart."""

import numpy as np
import pandas as pd

from cil_leaderboard.inputs.metrics import METRICS, AddedMetrics, Metric, variant_columns
from cil_leaderboard.inputs.tracks import BOUND, TRACK_COLUMNS, by_track
from cil_leaderboard.statistics.caveats import caveats_of_each, has_own_caveat, merged_caveats
from cil_leaderboard.statistics.contests import CONTEST_COLUMNS
from cil_leaderboard.statistics.significance import SIGNIFICANCE_LEVEL, compare, half_width

# A track with more methods than this is ranked, but not tested in pairs.
MAX_COMPARED = 200
# Methods that agree in these columns are rivals.
_RIVAL_COLUMNS = [*CONTEST_COLUMNS, *TRACK_COLUMNS]
_TEST_COLUMNS = ["seeds", "difference", "difference_ci95", "p", "p_holm", "is_tested"]
_PAIR_COLUMNS = [*_RIVAL_COLUMNS, "metric", "method", "rival", *_TEST_COLUMNS]
# Some seeds' records may lack these, and a mean of the other seeds would pass for that of all.
_NEEDING_EVERY_SEED = ("final_acc_top5", "avg_inc_acc_top5", "explanation_size", "flops", "stored_images")


def rank(results: pd.DataFrame, metric: Metric, added: AddedMetrics) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the ranking and the paired tests, as leaderboard.csv and pairs.csv hold them.

    The ranking has a line for each contest and method, with the best first within each track. A method with a failed
    or missing seed gets no rank, because the mean of its surviving seeds would flatter it.
    """
    lines = _averages(results, added)
    can_be_ranked = (lines.status == "finished") & (lines.track != BOUND)
    # Without rounding, the order of a sum would break a tie.
    scores = lines[metric.column].round(12).where(can_be_ranked)
    rivals = scores.groupby([lines[column] for column in _RIVAL_COLUMNS])
    ranks = rivals.rank(ascending=metric.lower_is_better, method="min")
    lines["rank"] = ranks.astype("Int64")
    lines["ranked_by"] = metric.column
    return _with_paired_tests(_in_table_order(lines, ranks), results, metric)


def _averages(results: pd.DataFrame, added: AddedMetrics) -> pd.DataFrame:
    """Returns a line for each contest and method, with each metric's mean, deviation and interval over its seeds."""
    has_status = pd.DataFrame({status: results.status == status for status in ("finished", "failed", "pending")})
    metric_columns = [*METRICS, *added, *variant_columns(results.columns)]
    finished_scores = results[metric_columns].astype("float64").where(has_status.finished, axis=0)

    line_keys = [results[column] for column in [*_RIVAL_COLUMNS, "method"]]
    rows = results.groupby(line_keys, sort=False)
    scores = finished_scores.groupby(line_keys, sort=False)
    seed_counts = has_status.groupby(line_keys, sort=False).sum()

    means = scores.mean()
    for column in (*_NEEDING_EVERY_SEED, *added):
        means[column] = means[column].where(scores[column].count() == seed_counts.finished)
    deviations = scores.std()
    intervals = half_width(deviations, scores.count())

    columns = {
        "reconstruction": rows.reconstruction.any(),
        # This holds the column's place until the ranks are known.
        "rank": None,
        "status": np.select([seed_counts.failed > 0, seed_counts.pending > 0], ["failed", "incomplete"], "finished"),
        "seeds": seed_counts.finished,
        "planned_seeds": rows.size(),
    }
    # Plain arrays spare pandas from comparing the index of every column with the others'.
    for column, interval in zip(metric_columns, intervals.T, strict=True):
        columns[column] = means[column].to_numpy()
        columns[f"{column}_std"] = deviations[column].to_numpy()
        columns[f"{column}_ci95"] = interval
    for column in ("head", "tuning", "device"):
        columns[column] = rows[column].agg(_distinct_texts)
    columns["ours"] = rows.ours.any()
    columns["trained_outside"] = rows.trained_outside.any()
    columns["caveats"] = caveats_of_each(results).groupby(line_keys, sort=False).agg(merged_caveats)
    lines = pd.DataFrame(columns).reset_index()
    return lines.assign(has_own_caveat=has_own_caveat(lines))


def _distinct_texts(texts: pd.Series) -> str:
    return ", ".join(text for text in dict.fromkeys(texts) if text)


def _in_table_order(lines: pd.DataFrame, ranks: pd.Series) -> pd.DataFrame:
    """Sorts the lines by contest, track and rank, and numbers them anew."""
    track_numbers: dict[int, int] = {}
    for number, (_, of_track) in enumerate(by_track(lines)):
        track_numbers |= dict.fromkeys(of_track.index, number)
    sort_keys = pd.DataFrame(
        {
            "contest": lines.groupby(CONTEST_COLUMNS, sort=False).ngroup(),
            "track": lines.index.map(track_numbers),
            "rank": ranks,
        }
    )
    order = sort_keys.sort_values(["contest", "track", "rank"]).index
    return lines.loc[order].reset_index(drop=True)


def _with_paired_tests(lines: pd.DataFrame, results: pd.DataFrame, metric: Metric) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tests each track's ranked methods in pairs, and returns the lines and the table of all pairs.

    Each line gains the corrected p-value of its pair with the track's leader, so a pair has one answer everywhere.
    A leader that beats all others is the `winner`.
    """
    lines = lines.assign(p_vs_leader=np.nan, winner=False, is_tested=False, beats_leader=False)
    rows_by_track = results.groupby(_RIVAL_COLUMNS, sort=False)
    pair_tables = []
    for track, ranked in lines.dropna(subset="rank").groupby(_RIVAL_COLUMNS, sort=False):
        if not 1 < len(ranked) <= MAX_COMPARED:
            continue
        methods = ranked.method.to_numpy()
        scores = rows_by_track.get_group(track).pivot(index="method", columns="seed", values=metric.column)
        tests = compare(scores.loc[methods].astype("float64").to_numpy())

        with_leader = tests["first"] == 0
        differences = tests["difference"][with_leader]
        # On the seeds that they share, a rival can be ahead of the leader.
        leader_is_ahead = differences < 0 if metric.lower_is_better else differences > 0
        p_values = tests["p_holm"][with_leader]
        is_separated = p_values < SIGNIFICANCE_LEVEL
        leader = ranked.index[0]
        rivals = ranked.index[1:]
        lines.loc[rivals, "p_vs_leader"] = p_values
        lines.loc[rivals, "is_tested"] = tests["is_tested"][with_leader]
        lines.loc[rivals, "beats_leader"] = is_separated & ~leader_is_ahead
        lines.loc[leader, "winner"] = bool((is_separated & leader_is_ahead).all())

        names = dict(zip(_RIVAL_COLUMNS, track, strict=True))
        names |= {"metric": metric.column, "method": methods[tests["first"]], "rival": methods[tests["second"]]}
        pair_tables.append(pd.DataFrame(names | tests)[_PAIR_COLUMNS])
    if not pair_tables:
        return lines, pd.DataFrame(columns=_PAIR_COLUMNS)
    return lines, pd.concat(pair_tables, ignore_index=True)
