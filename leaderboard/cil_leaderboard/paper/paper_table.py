"""Builds the table for a paper, which has the methods down and the settings across."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from cil_leaderboard.inputs.details import PaperFacts
from cil_leaderboard.inputs.metrics import Metric, metric_of, with_chance
from cil_leaderboard.inputs.tracks import BOUND, EXEMPLARS, budgets, by_track
from cil_leaderboard.paper.caption import about_caveats, caption
from cil_leaderboard.paper.names import name_cell
from cil_leaderboard.paper.quoted import about_sources, quoted_group, shown_figures
from cil_leaderboard.paper.style import OUTSIDE_MARK, UNTUNED_MARK, PaperStyle
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.cells import MISSING, Cell, RowGroup
from cil_leaderboard.tables.standings import Standings
from cil_leaderboard.tables.wording import CAVEAT_MARK, RECONSTRUCTION_MARK, joined, method_title


@dataclass(frozen=True)
class PaperTable:
    """The table for a paper, as its templates read it.

    Attributes:
        caption: The whole caption.
        settings: The settings' headings.
        metrics: The headings under each setting.
        has_ranks: Whether there is a last column of mean ranks.
        groups: The rows of each track. A row has the method, each setting's metrics, and then the mean rank.
    """

    caption: str
    settings: list[str]
    metrics: list[str]
    has_ranks: bool
    groups: list[RowGroup]

    @property
    def rank_title(self) -> str:
        """The heading of the last column."""
        return "Mean rank" if len(self.settings) > 1 else "Rank"

    @property
    def headings(self) -> list[str]:
        """The headings after the method's. With several metrics they name those, and the settings stand above them."""
        of_scores = self.metrics * len(self.settings) if len(self.metrics) > 1 else self.settings
        return [*of_scores, self.rank_title] if self.has_ranks else of_scores

    @property
    def width(self) -> int:
        """The number of columns."""
        without_ranks = 1 + len(self.settings) * len(self.metrics)
        return without_ranks + 1 if self.has_ranks else without_ranks


def paper_table(standings: Standings, style: PaperStyle, facts: PaperFacts) -> PaperTable:
    """Returns one table of all the contests."""
    contests = standings.contests
    columns = with_chance(style.columns or [standings.metric.column])
    metrics = [metric_of(column, standings.added_metrics) for column in columns]
    lines = pd.concat([contest.lines.assign(contest=contest.number) for contest in contests])
    lines = lines.assign(has_untuned_mark=_is_untuned_among_tuned(lines))

    tracks = _tracks(lines, contests)
    ranks_by_track = [_mean_ranks(of_track, metrics[0]) for _, of_track in tracks]
    has_ranks = any(len(ranks) for ranks in ranks_by_track)
    groups = []
    for (title, of_track), ranks in zip(tracks, ranks_by_track, strict=True):
        first = _as_the_specs_list_them(of_track, contests) if style.order == "spec" else list(ranks.index)
        rows = {method: [cell] for method, cell in _name_cells(of_track, first, style, facts).items()}
        _add_scores(rows, of_track, contests, metrics, style)
        if has_ranks:
            for method, row in rows.items():
                row.append(_rank_cell(method, ranks, len(contests)))
        groups.append(RowGroup(title, list(rows.values())))

    quoted = shown_figures(facts.quoted, contests, metrics)
    if quoted:
        groups.append(quoted_group(quoted, contests, metrics, style))
        for row in groups[-1].rows if has_ranks else []:
            row.append(Cell(MISSING))

    is_one_sweep = len(contests) > 1 and len({contest.study for contest in contests}) == 1
    headings = {contest: contest.label if is_one_sweep else contest.title for contest in contests}
    sentences = [caption(lines, contests, metrics, style, has_ranks), *about_caveats(headings, facts)]
    return PaperTable(
        caption=joined([*sentences, about_sources(quoted) if quoted else ""]),
        settings=list(headings.values()),
        metrics=[metric.title for metric in metrics],
        has_ranks=has_ranks,
        groups=groups,
    )


def _is_untuned_among_tuned(lines: pd.DataFrame) -> pd.Series:
    """Marks the finished lines that were not tuned, although another of their contest was."""
    is_untuned = lines.tuning == "not tuned"
    has_tuned_rival = (~is_untuned).groupby(lines.contest).transform("any")
    return is_untuned & (lines.status == "finished") & has_tuned_rival


def _tracks(lines: pd.DataFrame, contests: list[Contest]) -> list[tuple[str, pd.DataFrame]]:
    """Returns the title and the lines of each group of rows.

    Bold and ranks go by column. So if every setting has one budget, the methods that store images share a group even
    where those budgets differ, and its title lists them.
    """
    stores_images = lines.track == EXEMPLARS
    budgets_by_contest = lines[stores_images].groupby("contest").memory
    if len(budgets(lines)) < 2 or budgets_by_contest.nunique().max() > 1:
        return by_track(lines)
    budget_of = budgets_by_contest.first()
    in_order = "; ".join(budget_of.get(contest.number, MISSING) for contest in contests)
    return by_track(lines.assign(memory=lines.memory.mask(stores_images, f"by setting: {in_order}")))


def _mean_ranks(lines: pd.DataFrame, metric: Metric) -> pd.Series:
    """Returns the mean rank over the settings of one track's methods, with the best first.

    Only methods that finished every setting of the track are ranked, because the others met other rivals. The result
    is empty for the bound, and if fewer than two methods are left.
    """
    no_ranks = pd.Series(dtype=float)
    if lines.track.iloc[0] == BOUND:
        return no_ranks
    # Without rounding, the order of a sum would break a tie.
    lines = lines.assign(score=lines[metric.column].round(12).where(lines.status == "finished"))
    scores = lines.pivot(index="method", columns="contest", values="score")
    complete = scores.loc[lines.method.unique()].dropna()
    if len(complete) < 2:
        return no_ranks
    return complete.rank(ascending=metric.lower_is_better).mean(axis=1).sort_values(kind="stable")


def _as_the_specs_list_them(lines: pd.DataFrame, contests: list[Contest]) -> list[str]:
    """Returns the lines' methods in the order of the results, which is that of the specs."""
    in_order = pd.concat([contest.rows.method for contest in contests]).sort_index().unique()
    return [method for method in in_order if method in lines.method.array]


def _name_cells(lines: pd.DataFrame, first: list[str], style: PaperStyle, facts: PaperFacts) -> dict[str, Cell]:
    """Returns the name of each method of one track, with its marks. The methods in `first` come first."""
    origins = lines.groupby("method", sort=False)[["ours", "reconstruction", "trained_outside"]].any()
    cells = {}
    for method in dict.fromkeys([*first, *origins.index]):
        marks = method_title("", origins.ours[method])
        if origins.reconstruction[method]:
            marks += RECONSTRUCTION_MARK
        if origins.trained_outside[method]:
            marks += OUTSIDE_MARK
        cells[method] = name_cell(facts.name_of(method), style, marks)
    return cells


def _add_scores(
    rows: dict[str, list[Cell]], lines: pd.DataFrame, contests: list[Contest], metrics: list[Metric], style: PaperStyle
) -> None:
    """Appends to each method's row of one track a cell for each setting and metric."""
    for contest in contests:
        of_contest = lines[lines.contest == contest.number].to_dict("records")
        for metric in metrics:
            cells = _column_by_method(of_contest, metric, style, has_marks=metric is metrics[0])
            for method, row in rows.items():
                row.append(cells.get(method, Cell(MISSING)))


def _column_by_method(
    lines: list[dict[str, Any]], metric: Metric, style: PaperStyle, has_marks: bool
) -> dict[str, Cell]:
    """Returns the cells of one metric, for one track in one setting."""
    # An unfinished method shows its status, because the mean of its surviving seeds would flatter it.
    cells = {line["method"]: Cell(line["status"]) for line in lines if line["status"] != "finished"}
    scored = [line for line in lines if line["status"] == "finished" and not pd.isna(line[metric.column])]
    if not scored:
        return cells

    shown = partial(style.shown, metric)
    means = [line[metric.column] for line in scored]
    best = min(means) if metric.lower_is_better else max(means)
    is_chance_level = metric.column == "iou_chance"
    for line in scored:
        mean = line[metric.column]
        is_bound = line["track"] == BOUND
        text = "all images" if is_bound and metric.column == "stored_bytes" else shown(mean)
        if has_marks:
            text += UNTUNED_MARK * line["has_untuned_mark"] + CAVEAT_MARK * line["has_own_caveat"]
        spread = line.get(f"{metric.column}_{style.spread}", math.nan)
        has_spread = not (is_chance_level or metric.is_cost or pd.isna(spread))
        can_be_bold = len(scored) > 1 and not is_chance_level and not is_bound
        # Values that read the same are bold together.
        is_bold = can_be_bold and shown(mean) == shown(best)
        cells[line["method"]] = Cell(text, mean, shown(spread) if has_spread else "", is_bold)
    return cells


def _rank_cell(method: str, ranks: pd.Series, setting_count: int) -> Cell:
    if method not in ranks.index:
        return Cell(MISSING)
    if setting_count > 1:
        decimals = 2
    else:
        # Methods that tie share the mean of their ranks, such as 1.5.
        has_halves = (ranks % 1).any()
        decimals = 1 if has_halves else 0
    rank = float(ranks[method])
    return Cell(f"{rank:.{decimals}f}", rank, is_bold=rank == float(ranks.min()))
