"""A warning about a study's data, which is shown in the terminal and under the leaderboard."""

from collections.abc import Sequence
from dataclasses import dataclass

from cil_bench.base.errors import listed


@dataclass(frozen=True)
class DataWarning:
    """Describes something that does not stop a run, but that whoever reads its numbers must know.

    Attributes:
        text: The warning itself. It is published under the leaderboard, and so holds no path.
        details: Further lines for the terminal alone, such as the files concerned.
    """

    text: str
    details: Sequence[str] = ()

    def __str__(self) -> str:
        indented_details = [f"  {line}" for line in listed(self.details).splitlines()]
        return "\n".join([self.text, *indented_details])
