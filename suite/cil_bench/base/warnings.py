"""Something that does not stop a run, but that whoever reads its numbers must know."""

from collections.abc import Sequence
from dataclasses import dataclass

from cil_bench.base.errors import listed


@dataclass(frozen=True)
class DataWarning:
    text: str
    """It goes under the leaderboard, and so holds no path."""
    details: Sequence[str] = ()
    """Such as the files concerned, for the terminal."""

    def __str__(self) -> str:
        return self.text + "".join(f"\n  {line}" for line in listed(self.details).splitlines())
