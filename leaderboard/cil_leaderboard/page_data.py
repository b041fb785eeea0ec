"""The plain data from which the page's scripts show details, comparisons and plots."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import pandas as pd

from cil_leaderboard.contests import Contest
from cil_leaderboard.curves import NAME, accuracy_curves, accuracy_matrices, titles
from cil_leaderboard.details import Details, Pictures
from cil_leaderboard.metrics import METRICS, TABLE, Metric, with_chance
from cil_leaderboard.palette import SYMBOLS
from cil_leaderboard.tables import MISSING
from cil_leaderboard.tracks import track_title

if TYPE_CHECKING:
    from cil_leaderboard.board import Leaderboard

_COSTS = [column for column, metric in METRICS.items() if metric.is_cost]
_OF_A_SEED = ["final_acc", "avg_inc_acc", "final_acc_task_aware", "forgetting", "iou", "train_seconds"]
_OF_A_PAIR = ["seeds", "difference", "difference_ci95", "p", "p_holm", "is_tested"]

Name = tuple[str, str]
Plain = dict[str, Any]


def page_data(board: "Leaderboard", details: Mapping[Name, Details], pictures: Pictures | None) -> Plain:
    """Lines go by their place in the ranking."""
    by_seed = with_chance([board.metric.column, *_OF_A_SEED])
    metrics = [METRICS[column] for column in dict.fromkeys([*by_seed, *_COSTS])]
    plotted = _plotted(pictures) if pictures else {}
    with_confusion = board.drawn(pictures)
    lines = {}
    for contest in board.contests:
        seeds = _seeds(contest, by_seed, board.metric)
        for place, title, line in zip(
            contest.lines.index, titles(contest.lines), contest.lines.to_dict("records"), strict=True
        ):
            name, look = (contest.setting, line["method"]), board.looks[line["method"]]
            confusion = pictures.confusion(*name) if pictures and contest in with_confusion else None
            lines[place] = {
                "method": line["method"],
                "title": title,
                "contest": contest.number,
                "track": line["track"],
                "memory": line["memory"],
                "trackTitle": track_title(line["track"], line["memory"]),
                "rank": None if pd.isna(line["rank"]) else line["rank"],
                "finished": line["seeds"],
                "tuning": line["tuning"],
                "colour": look["color"],
                "symbol": SYMBOLS[look["marker"]],
                "scores": {m.column: _score(line, m) for m in metrics if not pd.isna(line[m.column])},
                "device": line["device"],
                "seeds": seeds[line["method"]],
                "confusion": confusion and vars(confusion),
                **asdict(details.get(name, Details())),
                **plotted.get(name, {}),
            }
    return {
        "metric": board.metric.column,
        "metrics": {metric.column: metric.title for metric in metrics},
        "bySeed": by_seed,
        "costs": _COSTS,
        "contests": {contest.number: contest.title for contest in board.contests},
        "sweeps": [[asdict(sweep) for sweep in section.sweeps] for section in board.sections],
        "lines": [lines[place] for place in board.ranking.index],
        "pairs": _pairs(board.ranking, board.pairs),
    }


def _score(line: Plain, metric: Metric) -> Plain:
    mean, interval = line[metric.column], _number(line[f"{metric.column}_ci95"])
    spread = f" ± {metric.shown(interval)}" if interval is not None and not metric.is_cost else ""
    return {"mean": _number(mean), "interval": interval, "text": metric.shown(mean) + spread}


def _seeds(contest: Contest, columns: list[str], ranked_by: Metric) -> dict[str, list[Plain]]:
    found = defaultdict(list)
    for row in contest.rows[["method", "seed", "status", "error", "key", *columns]].to_dict("records"):
        texts = {name: MISSING if pd.isna(row[name]) else METRICS[name].shown(row[name]) for name in columns}
        about = {name: "" if pd.isna(row[name]) else row[name] for name in ("seed", "status", "error", "key")}
        found[row["method"]].append(about | {"score": _number(row[ranked_by.column]), "texts": texts})
    return found


def _plotted(pictures: Pictures) -> dict[Name, Plain]:
    found: dict[Name, Plain] = defaultdict(lambda: {"curve": [], "matrix": []})
    curves = accuracy_curves(pictures.accuracy).reset_index()[[*NAME, "classes", "mean", "interval"]]
    for setting, method, classes, mean, interval in curves.itertuples(index=False):
        found[setting, method]["curve"].append([classes, _number(mean), _number(interval)])
    for (setting, method, step, _), mean in accuracy_matrices(pictures.accuracy).items():
        if len(matrix := found[setting, method]["matrix"]) < step:
            matrix.append([])
        matrix[-1].append(round(mean, 3))
    return dict(found)


def _pairs(ranking: pd.DataFrame, pairs: pd.DataFrame) -> dict[str, list[float | None]]:
    """Under "3 5", the test of line 3 minus line 5."""
    places = {tuple(name): place for place, *name in ranking[[*TABLE, "method"]].itertuples()}
    tests = pairs[[*TABLE, "method", "rival", *_OF_A_PAIR]].itertuples(index=False, name=None)
    return {
        f"{places[setting, backbone, method]} {places[setting, backbone, rival]}": list(map(_number, test))
        for setting, backbone, method, rival, *test in tests
    }


def _number(value: float) -> float | None:
    return None if pd.isna(value) else float(f"{value:.9g}")
