"""The table for a paper: methods down, and settings across."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from cil_leaderboard.inputs.metrics import BOUND, Metric, metric_of, with_chance
from cil_leaderboard.inputs.tracks import EXEMPLARS, budgets, by_track
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.cells import MISSING, Cell, Track
from cil_leaderboard.tables.notes import listed

Spread = Literal["std", "ci95", "none"]

_SPREADS = {"std": " ± the standard deviation", "ci95": " ± the 95% interval", "none": ""}
_UNTUNED = "*"
_REBUILT = "†"


@dataclass(frozen=True)
class PaperStyle:
    columns: Sequence[str] = ()
    """By default, the metric that ranks. The first gives the mean rank."""
    percent: bool = False
    spread: Spread = "std"


@dataclass(frozen=True)
class PaperTable:
    caption: str
    settings: list[str]
    metrics: list[str]
    """The headings under each setting."""
    has_ranks: bool
    tracks: list[Track]
    """A row has the method, each setting's metrics, and then the mean rank."""

    @property
    def rank_title(self) -> str:
        return "Mean rank" if len(self.settings) > 1 else "Rank"

    @property
    def width(self) -> int:
        return 1 + len(self.settings) * len(self.metrics) + self.has_ranks


def paper_table(contests: list[Contest], style: PaperStyle, ranked_by: Metric) -> PaperTable:
    metrics = [metric_of(column) for column in with_chance(style.columns or [ranked_by.column])]
    lines = pd.concat([contest.lines.assign(contest=contest.number) for contest in contests])
    is_untuned = lines.tuning == "not tuned"
    is_whole = lines.status == "finished"
    has_tuned_rival = (~is_untuned).groupby(lines.contest).transform("any")
    lines = lines.assign(is_marked=is_untuned & is_whole & has_tuned_rival)
    tracks = []
    has_ranks = False
    for title, of_track in _groups(lines, contests):
        is_bound = of_track.track.iloc[0] == BOUND
        ranks = pd.Series(dtype=float) if is_bound else _mean_ranks(of_track, metrics[0])
        has_ranks |= len(ranks) > 0
        tracks.append(Track(title, _rows(of_track, contests, metrics, style, ranks)))
    if not has_ranks:
        tracks = [Track(track.title, [row[:-1] for row in track.rows]) for track in tracks]
    is_one_sweep = len(contests) > 1 and len({contest.study for contest in contests}) == 1
    return PaperTable(
        _caption(lines, contests, metrics, style, has_ranks),
        [contest.label if is_one_sweep else contest.title for contest in contests],
        [metric.title for metric in metrics],
        has_ranks,
        tracks,
    )


def _groups(lines: pd.DataFrame, contests: list[Contest]) -> list[tuple[str, pd.DataFrame]]:
    """The tracks. Bold and ranks go by column, so settings that have one budget each can share a group."""
    stores_images = lines.track == EXEMPLARS
    of_settings = lines[stores_images].groupby("contest").memory
    if len(budgets(lines)) < 2 or of_settings.nunique().max() > 1:
        return by_track(lines)
    in_order = "; ".join(of_settings.first().get(contest.number, MISSING) for contest in contests)
    return by_track(lines.assign(memory=lines.memory.mask(stores_images, f"by setting: {in_order}")))


def _about_backbones(contests: list[Contest]) -> list[str]:
    """A sentence on the backbones that the settings' headings do not name."""
    settings: dict[str, list[str]] = {}
    for contest in contests:
        if (backbone := contest.lines.backbone.iloc[0]) and not contest.backbone:
            settings.setdefault(backbone, []).append(contest.label)
    if [len(labels) for labels in settings.values()] == [len(contests)]:
        return [f"Backbone: {backbone}." for backbone in settings]
    return [f"Backbone of {listed(labels, len(labels))}: {backbone}." for backbone, labels in settings.items()]


def _mean_ranks(lines: pd.DataFrame, metric: Metric) -> pd.Series:
    """Only among the methods that finished every setting of their track. The others met other rivals."""
    finished = lines.assign(score=lines[metric.column].round(12).where(lines.status == "finished"))
    scores = finished.pivot(index="method", columns="contest", values="score").loc[lines.method.unique()].dropna()
    ranks = scores.rank(ascending=metric.lower_is_better).mean(axis=1).sort_values(kind="stable")
    return ranks if len(ranks) > 1 else ranks[:0]


def _rows(
    lines: pd.DataFrame, contests: list[Contest], metrics: list[Metric], style: PaperStyle, ranks: pd.Series
) -> list[list[Cell]]:
    names = lines.groupby("method", sort=False)[["ours", "reconstruction"]].any()
    rows = {
        method: [Cell(method + " (ours)" * bool(names.ours[method]) + _REBUILT * bool(names.reconstruction[method]))]
        for method in dict.fromkeys([*ranks.index, *names.index])
    }
    for contest in contests:
        of_contest = lines[lines.contest == contest.number].to_dict("records")
        for metric in metrics:
            cells = _column(of_contest, metric, style, marks=metric is metrics[0])
            for method, row in rows.items():
                row.append(cells.get(method, Cell(MISSING)))
    rank_of = ranks.to_dict()
    best = float(ranks.min())
    digits = 2 if len(contests) > 1 else int((ranks % 1).any())
    for method, row in rows.items():
        rank = rank_of.get(method)
        row.append(Cell(MISSING) if rank is None else Cell(f"{rank:.{digits}f}", rank, is_bold=rank == best))
    return list(rows.values())


def _column(lines: list[dict[str, Any]], metric: Metric, style: PaperStyle, marks: bool) -> dict[str, Cell]:
    """One metric of one track in one setting, by method. The mean of a method's surviving seeds would flatter it."""
    shown: Callable[[float], str] = _percent if style.percent and metric.is_fraction else metric.shown
    cells = {line["method"]: Cell(line["status"]) for line in lines if line["status"] != "finished"}
    known = [line for line in lines if line["status"] == "finished" and not pd.isna(line[metric.column])]
    is_score = metric.column != "iou_chance"
    best = (min if metric.lower_is_better else max)((line[metric.column] for line in known), default=0)
    for line in known:
        mean = line[metric.column]
        spread = line.get(f"{metric.column}_{style.spread}", math.nan)
        has_spread = is_score and not metric.is_cost and not pd.isna(spread)
        is_best = is_score and len(known) > 1 and line["track"] != BOUND and shown(mean) == shown(best)
        text = "all images" if (metric.column, line["track"]) == ("stored_bytes", BOUND) else shown(mean)
        text += _UNTUNED * (marks and line["is_marked"])
        cells[line["method"]] = Cell(text, mean, shown(spread) if has_spread else "", is_best)
    return cells


def _percent(value: float) -> str:
    return f"{round(100 * value, 10):z.1f}"


def _caption(
    lines: pd.DataFrame, contests: list[Contest], metrics: list[Metric], style: PaperStyle, has_ranks: bool
) -> str:
    seeds = lines.seeds[lines.status == "finished"]
    unit = ", in percent" * (style.percent and any(metric.is_fraction for metric in metrics))
    sentences = [f"Results on test images{unit}.", *_about_backbones(contests)]
    sentences += [f"{metric.title}: {metric.definition}" for metric in metrics]
    if len(seeds) and seeds.max() > 1:
        count = seeds.max() if seeds.nunique() == 1 else f"{seeds.min()} to {seeds.max()}"
        spread = _SPREADS[style.spread] * any(not metric.is_cost for metric in metrics)
        sentences.append(f"A cell is the mean over {count} seeds{spread}.")
        sentences += ["One without ± is of one seed."] * bool(spread and seeds.min() == 1)
    elif len(seeds):
        sentences.append("A cell is the result of one seed.")
    sentences.append("Bold marks the best of each group, which need not differ significantly from the rest.")
    if has_ranks:
        among = ", among the methods that finished all of its settings" * (len(contests) > 1)
        sentences.append(f"Ranks are by {metrics[0].title} within each group{among}.")
    sentences += [f"{_UNTUNED} Not tuned, unlike others in its setting."] * bool(lines.is_marked.any())
    sentences += [f"{_REBUILT} A reconstruction, not the authors' implementation."] * bool(lines.reconstruction.any())
    return " ".join(sentences)
