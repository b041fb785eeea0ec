"""Tables of plain text, which every format then escapes in its own way."""

from dataclasses import dataclass

MISSING = "–"


@dataclass(frozen=True)
class Column:
    title: str
    definition: str = ""
    is_number: bool = True
    lower_first: bool = True
    is_detail: bool = False
    """Left out where space is short."""
    is_cost: bool = False


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    interval: str = ""
    is_bold: bool = False

    def __str__(self) -> str:
        return f"{self.text} ± {self.interval}" if self.interval else self.text


@dataclass(frozen=True)
class Track:
    title: str
    rows: list[list[Cell]]
    verdict: str = ""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    tracks: list[Track]

    def brief(self, costs: bool = True) -> "Table":
        kept = [n for n, column in enumerate(self.columns) if not column.is_detail and (costs or not column.is_cost)]
        tracks = [Track(t.title, [[row[n] for n in kept] for row in t.rows], t.verdict) for t in self.tracks]
        return Table([self.columns[n] for n in kept], tracks)
