"""The user's choices for the table for a paper, and the marks that the table uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

UNTUNED_MARK = "*"
RECONSTRUCTION_MARK = "†"


@dataclass(frozen=True)
class PaperStyle:
    """The choices for the table for a paper.

    Attributes:
        columns: The metrics to show for each setting. The first gives the mean rank. By default it is the metric that
            the leaderboard is ranked by.
        percent: Whether fractions are shown in percent.
        spread: What follows ±: the standard deviation, the 95% interval, or nothing.
    """

    columns: Sequence[str] = ()
    percent: bool = False
    spread: Literal["std", "ci95", "none"] = "std"
