"""Writes the caption of the table for a paper."""

from collections import defaultdict

import pandas as pd

from cil_leaderboard.inputs.details import PaperFacts
from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.paper.style import OUTSIDE_MARK, UNTUNED_MARK, PaperStyle
from cil_leaderboard.statistics.caveats import methods_by_caveat
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.wording import CAVEAT_MARK, MARK_LEGENDS, TRAINED_OUTSIDE, listed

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
    sentences += [f"{legend}." for column, legend in MARK_LEGENDS.items() if lines[column].any()]
    if lines.trained_outside.any():
        sentences.append(f"{OUTSIDE_MARK} {TRAINED_OUTSIDE}.")
    return " ".join(sentences)


def about_caveats(headings: dict[Contest, str], facts: PaperFacts) -> list[str]:
    """Returns a sentence on each caveat, with the methods that it marks and, unless it is all, the settings."""
    settings_of = defaultdict(list)
    for contest, heading in headings.items():
        for caveat, methods in methods_by_caveat(contest.lines).items():
            # A warning's later sentences tell its user what to change, which is nothing to a paper's reader.
            is_note = caveat in contest.rows.notes.array
            problem = caveat if is_note else caveat.partition(". ")[0]
            settings_of[problem.removesuffix("."), tuple(methods)].append(heading)
    sentences = []
    for (problem, marked), settings in settings_of.items():
        subject = []
        if marked:
            names = [facts.name_of(method).text for method in marked]
            subject.append(f"{CAVEAT_MARK} {listed(names, most=len(names))}")
        if len(settings) < len(headings):
            subject.append(f"{'in' if marked else 'In'} {listed(settings, most=len(settings))}")
        sentences.append(f"{' '.join(subject)}: {problem}." if subject else f"{problem}.")
    return sentences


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
