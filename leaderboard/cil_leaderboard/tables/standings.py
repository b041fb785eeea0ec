"""Ranks a table of results, and gathers what every format shows of it."""

import pandas as pd

from cil_leaderboard.inputs.metrics import METRICS, RANKED_BY, AddedMetrics, metric_of
from cil_leaderboard.inputs.tracks import budget_of_each_row
from cil_leaderboard.statistics.contests import contests
from cil_leaderboard.statistics.ranking import rank
from cil_leaderboard.tables.legend import legend
from cil_leaderboard.tables.sections import sections

_OPTIONAL_COLUMNS = (
    "claims",
    "cautions",
    "engine",
    "libraries",
    "swept",
    "key",
    "memory",
    "validation",
    "leaked_images",
)
_TEXT_COLUMNS = ("backbone", "head", "tuning", "device", "precision", "notes", "error", "dataset", "split")


class Standings:
    """The content of a leaderboard, before it is written in any format.

    A *row* of the results is one seed of one method in one setting. A *line* of the ranking sums up a method's rows.

    Attributes:
        title: The name of the study.
        metric: The metric that the methods are ranked by.
        added_metrics: The metrics that plug-ins add.
        ranking: A line for each setting, backbone and method, as in leaderboard.csv.
        pairs: A paired test for each two methods that are ranked together, as in pairs.csv.
        contests: The ranking, split by setting and backbone.
        sections: The tables, each with its verdicts and notes.
        is_complete: Whether every trial has finished.
        warning: A sentence on the trials that are still to run, or empty text if there are none.
        legend: The sentences that say how to read a cell.
    """

    def __init__(
        self, title: str, results: pd.DataFrame, rank_by: str = RANKED_BY, added_metrics: AddedMetrics | None = None
    ) -> None:
        """`results` has the columns of results.csv, and a row with the status `pending` for each trial not yet run."""
        results = _with_every_column(results)
        self.title = title
        self.added_metrics = added_metrics or {}
        self.metric = metric_of(rank_by, self.added_metrics)
        self.ranking, self.pairs = rank(results, self.metric, self.added_metrics)
        self.contests = contests(self.ranking, results)
        self.sections = sections(self.contests, self.metric, self.added_metrics)
        self.is_complete = bool((results.status == "finished").all())
        pending = int((results.status == "pending").sum())
        self.warning = f"Incomplete: {pending} of {len(results)} trials have not finished." if pending else ""
        self.legend = legend(self.ranking, self.metric)


def _with_every_column(results: pd.DataFrame) -> pd.DataFrame:
    """Returns the results with absent columns added, missing texts made empty, and each row's memory budget."""
    absent = [name for name in (*METRICS, *_OPTIONAL_COLUMNS) if name not in results]
    results = results.assign(**dict.fromkeys(absent))
    results = results.fillna(dict.fromkeys(_TEXT_COLUMNS, ""))
    is_outside = results.trained_outside.eq(True) if "trained_outside" in results else False
    return results.assign(memory=budget_of_each_row(results), trained_outside=is_outside)
