"""Writes the caption of the table for a paper."""

from collections import defaultdict

import pandas as pd

from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.paper.style import OUTSIDE_MARK, RECONSTRUCTION_MARK, UNTUNED_MARK, PaperStyle
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.wording import TRAINED_OUTSIDE, listed

_SPREAD_PHRASES = {"std": " ± the standard deviation", "ci95": " ± the 95% interval", "none": ""}


def caption(
    lines: pd.DataFrame, contests: list[Contest], metrics: list[Metric], style: PaperStyle, has_ranks: bool
) -> str:
    """Returns a caption that lets the table stand alone: it explains the metrics, the cells and every mark."""
    is_in_percent = style.percent and any(metric.is_fraction for metric in metrics)
    sentences = ["Results on test images, in percent." if is_in_percent else "Results on test images."]
    sentences += _about_backbones(contests)
    sentences += [f"{metric.title}: {metric.definition}" for metric in metrics]
    sentences += _about_seeds(lines, metrics, style)
    sentences.append("Bold marks the best of each group, which need not differ significantly from the rest.")
    if has_ranks:
        among = ", among the methods that finished all of its settings" if len(contests) > 1 else ""
        sentences.append(f"Ranks are by {metrics[0].title} within each group{among}.")
    if lines.has_untuned_mark.any():
        sentences.append(f"{UNTUNED_MARK} Not tuned, unlike others in its setting.")
    if lines.reconstruction.any():
        sentences.append(f"{RECONSTRUCTION_MARK} A reconstruction, not the authors' implementation.")
    if lines.trained_outside.any():
        sentences.append(f"{OUTSIDE_MARK} {TRAINED_OUTSIDE}.")
    return " ".join(sentences)


def _about_backbones(contests: list[Contest]) -> list[str]:
    """Returns a sentence on each backbone that the settings' headings do not name."""
    labels_of = defaultdict(list)
    for contest in contests:
        backbone = contest.lines.backbone.iloc[0]
        is_in_heading = bool(contest.backbone)
        if backbone and not is_in_heading:
            labels_of[backbone].append(contest.label)
    sentences = []
    for backbone, labels in labels_of.items():
        if len(labels) == len(contests):
            sentences.append(f"Backbone: {backbone}.")
        else:
            sentences.append(f"Backbone of {listed(labels, most=len(labels))}: {backbone}.")
    return sentences


def _about_seeds(lines: pd.DataFrame, metrics: list[Metric], style: PaperStyle) -> list[str]:
    """Returns the sentences on how many seeds a cell averages, and on what follows ±."""
    seeds = lines.seeds[lines.status == "finished"]
    if seeds.empty:
        return []
    if seeds.max() <= 1:
        return ["A cell is the result of one seed."]
    count = seeds.max() if seeds.nunique() == 1 else f"{seeds.min()} to {seeds.max()}"
    shows_only_costs = all(metric.is_cost for metric in metrics)
    spread = "" if shows_only_costs else _SPREAD_PHRASES[style.spread]
    sentences = [f"A cell is the mean over {count} seeds{spread}."]
    if spread and seeds.min() == 1:
        sentences.append("One without ± is of one seed.")
    return sentences
