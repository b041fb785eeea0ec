"""Tables of plain text, which every format then escapes in its own way."""

from dataclasses import dataclass, field, replace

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
    is_swept: bool = False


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
    lines: list[int] = field(default_factory=list)
    """Each row's place in the ranking, if it was measured."""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    tracks: list[Track]

    def brief(self, costs: bool = True) -> "Table":
        kept = [n for n, column in enumerate(self.columns) if not column.is_detail and (costs or not column.is_cost)]
        tracks = [replace(track, rows=[[row[n] for n in kept] for row in track.rows]) for track in self.tracks]
        return Table([self.columns[n] for n in kept], tracks)
