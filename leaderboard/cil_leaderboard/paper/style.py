"""The user's choices for the table for a paper, and the marks that the table uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.statistics.significance import Spread

UNTUNED_MARK = "*"
OUTSIDE_MARK = "‡"


@dataclass(frozen=True)
class PaperStyle:
    """The choices for the table for a paper.

    Attributes:
        columns: The metrics to show for each setting. The first gives the mean rank. By default it is the metric that
            the leaderboard is ranked by.
        percent: Whether fractions are shown in percent.
        spread: What follows ±, and what the plots for print show: the standard deviation, the 95% interval, or nothing.
        order: Whether the methods of a group stand by their rank, or as the spec lists them.
        cites: Whether a method's name is followed by a `\\cite` of its papers in LaTeX.
    """

    columns: Sequence[str] = ()
    percent: bool = False
    spread: Spread = "std"
    order: Literal["rank", "spec"] = "rank"
    cites: bool = False

    def shown(self, metric: Metric, value: float) -> str:
        """Returns a value of the metric as the table writes it."""
        if self.percent and metric.is_fraction:
            return f"{round(100 * value, 10):z.1f}"
        return metric.shown(value)
