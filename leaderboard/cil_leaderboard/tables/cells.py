"""Tables, columns and cells of plain text, which every format then escapes in its own way."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

# The text of a cell without a value.
MISSING = "–"


@dataclass(frozen=True)
class Column:
    """A table's column.

    Attributes:
        title: Its heading.
        definition: The sentence that explains it, if it needs one.
        is_number: Whether it is aligned to the right.
        lower_first: Whether the first click on the page sorts it in rising order.
        is_detail: Whether it is left out where space is short.
        is_cost: Whether it is left out where space is shorter still.
        is_secondary: Whether it is left out where that is not enough.
        is_swept: Whether it holds the values of an axis of the spec's matrix.
    """

    title: str
    definition: str = ""
    is_number: bool = True
    lower_first: bool = True
    is_detail: bool = False
    is_cost: bool = False
    is_secondary: bool = False
    is_swept: bool = False


@dataclass(frozen=True)
class Cell:
    """A table's cell. The page sorts by its `value`, and its `interval` is the text that follows ±.

    If it has `latex`, a LaTeX file gets that as it is, in place of the escaped text. Its `marks` point to notes.
    """

    text: str
    value: float | None = None
    interval: str = ""
    is_bold: bool = False
    latex: str = ""
    marks: str = ""

    def __str__(self) -> str:
        text = f"{self.text} {self.marks}" if self.marks else self.text
        return f"{text} ± {self.interval}" if self.interval else text


@dataclass(frozen=True)
class RowGroup:
    """The rows under one subheading, such as those of a track.

    Attributes:
        title: The subheading, or empty text for none.
        rows: Each row's cells.
        lines: Each row's index in the ranking. It is empty if the rows were not measured here.
    """

    title: str
    rows: list[list[Cell]]
    lines: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    """A table whose rows stand in groups."""

    columns: list[Column]
    groups: list[RowGroup]

    def without(self, columns: Collection[Column]) -> "Table":
        kept = [index for index, column in enumerate(self.columns) if column not in columns]

        def shortened(row: list) -> list:
            return [row[index] for index in kept]

        groups = [replace(group, rows=list(map(shortened, group.rows))) for group in self.groups]
        return Table(shortened(self.columns), groups)

    def brief(self) -> "Table":
        """Returns the table without its details."""
        return self.without([column for column in self.columns if column.is_detail])
