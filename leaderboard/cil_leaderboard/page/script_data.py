"""Builds the JSON from which the page's scripts show details, comparisons and plots."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from cil_leaderboard.inputs.details import Details, Pictures
from cil_leaderboard.inputs.metrics import METRICS, InUnits, Metric, metric_of, with_chance
from cil_leaderboard.inputs.tracks import track_title
from cil_leaderboard.plots.palette import SYMBOLS, Looks
from cil_leaderboard.statistics.accuracy_curves import accuracy_curves, accuracy_matrices
from cil_leaderboard.statistics.contests import CONTEST_COLUMNS, Contest
from cil_leaderboard.tables.cells import MISSING
from cil_leaderboard.tables.standings import Standings
from cil_leaderboard.tables.wording import caveats_in_words, marks_of, plot_titles

_COSTS = [column for column, metric in METRICS.items() if metric.is_cost]
_SHOWN_FOR_EACH_SEED = ["final_acc", "avg_inc_acc", "final_acc_task_aware", "forgetting", "iou", "train_seconds"]
# comparison.js reads a test's values in this order.
_TEST_COLUMNS = ["seeds", "difference", "difference_ci95", "p", "p_holm", "is_tested"]

SettingAndMethod = tuple[str, str]
Json = dict[str, Any]


def script_data(
    standings: Standings, looks: Looks, details: Mapping[SettingAndMethod, Details], pictures: Pictures | None
) -> Json:
    """Returns all that the scripts know. They refer to a line by its index in the ranking."""
    ranked_by = standings.metric
    added = [name for name, metric in standings.added_metrics.items() if metric is ranked_by or not metric.is_detail]
    seed_columns = with_chance([standings.metric.column, *_SHOWN_FOR_EACH_SEED, *added])
    metrics = [metric_of(column, standings.added_metrics) for column in dict.fromkeys([*seed_columns, *_COSTS])]
    seed_metrics = metrics[: len(seed_columns)]
    plot_data = _curves_and_matrices(pictures) if pictures else {}
    lines = {}
    for contest in standings.contests:
        seeds = _seeds_by_method(contest, seed_metrics, ranked_by)
        records = contest.lines.to_dict("records")
        for index, title, line in zip(contest.lines.index, plot_titles(contest.lines), records, strict=True):
            method = line["method"]
            name = (contest.setting, method)
            confusion = None
            if pictures and contest.number <= pictures.drawn_count(len(standings.contests)):
                confusion = pictures.confusion(*name)
            lines[index] = {
                "method": method,
                "title": title,
                "marks": marks_of(line["reconstruction"], line["has_own_caveat"]),
                "caveats": caveats_in_words(line),
                "contest": contest.number,
                "track": line["track"],
                "memory": line["memory"],
                "trackTitle": track_title(line["track"], line["memory"]),
                "rank": None if pd.isna(line["rank"]) else line["rank"],
                "finished": line["seeds"],
                "tuning": line["tuning"],
                "colour": looks[method]["color"],
                "symbol": SYMBOLS[looks[method]["marker"]],
                "scores": _scores(line, metrics),
                "device": line["device"],
                "seeds": seeds[method],
                "confusion": vars(confusion) if confusion else None,
                **asdict(details.get(name, Details())),
                **plot_data.get(name, {}),
            }
    return {
        "metric": standings.metric.column,
        "metrics": {metric.column: metric.title for metric in metrics},
        "units": ranked_by.shown.units if isinstance(ranked_by.shown, InUnits) else None,
        "bySeed": seed_columns,
        "costs": _COSTS,
        "added": added,
        "contests": {contest.number: contest.title for contest in standings.contests},
        "labels": {contest.number: contest.label for contest in standings.contests},
        "sweeps": [list(map(asdict, section.sweeps)) for section in standings.sections],
        "lines": [lines[index] for index in standings.ranking.index],
        "pairs": _paired_tests(standings.ranking, standings.pairs),
    }


def _scores(line: Json, metrics: list[Metric]) -> dict[str, Json]:
    """Returns the mean, the interval and their text, for each of the metrics that the line has."""
    scores = {}
    for metric in metrics:
        mean = line[metric.column]
        if pd.isna(mean):
            continue
        interval = _json_number(line[f"{metric.column}_ci95"])
        text = metric.shown(mean)
        if interval is not None and not metric.is_cost:
            text += f" ± {metric.shown(interval)}"
        scores[metric.column] = {"mean": _json_number(mean), "interval": interval, "text": text}
    return scores


def _seeds_by_method(contest: Contest, metrics: list[Metric], ranked_by: Metric) -> dict[str, list[Json]]:
    """Returns how each seed of each method ended, with its values of the `metrics` as text."""
    shown = {metric.column: metric.shown for metric in metrics}
    about = ["seed", "status", "error", "key"]
    seeds = defaultdict(list)
    for row in contest.rows[["method", *about, *shown]].to_dict("records"):
        seed: Json = {name: "" if pd.isna(row[name]) else row[name] for name in about}
        seed["score"] = _json_number(row[ranked_by.column])
        seed["texts"] = {name: MISSING if pd.isna(row[name]) else shown[name](row[name]) for name in shown}
        seeds[row["method"]].append(seed)
    return seeds


def _curves_and_matrices(pictures: Pictures) -> dict[SettingAndMethod, Json]:
    """Returns each method's accuracy curve, and its triangle of accuracies on each task after each task."""
    plot_data: dict[SettingAndMethod, Json] = defaultdict(lambda: {"curve": [], "matrix": []})
    curves = accuracy_curves(pictures.accuracy).reset_index()[["setting", "method", "classes", "mean", "mean_ci95"]]
    for setting, method, classes, mean, interval in curves.itertuples(index=False):
        plot_data[setting, method]["curve"].append([classes, _json_number(mean), _json_number(interval)])
    for (setting, method, after_task, _), mean in accuracy_matrices(pictures.accuracy).items():
        matrix = plot_data[setting, method]["matrix"]
        if len(matrix) < after_task:
            matrix.append([])
        matrix[-1].append(round(mean, 6))
    return dict(plot_data)


def _paired_tests(ranking: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, list[float | None]]:
    """Returns the tests by the indices of their lines. Under "3 5" stands the test of line 3 minus line 5."""
    index_of = {tuple(name): index for index, *name in ranking[[*CONTEST_COLUMNS, "method"]].itertuples()}
    columns = [*CONTEST_COLUMNS, "method", "rival", *_TEST_COLUMNS]
    tests = {}
    for setting, backbone, method, rival, *values in pairs[columns].itertuples(index=False, name=None):
        first = index_of[setting, backbone, method]
        second = index_of[setting, backbone, rival]
        tests[f"{first} {second}"] = [_json_number(value) for value in values]
    return tests


def _json_number(value: float) -> float | None:
    """Returns None for NaN, which JSON lacks, and otherwise nine digits, which keeps the page small."""
    return None if pd.isna(value) else float(f"{value:.9g}")
