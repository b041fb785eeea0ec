"""Tables, columns and cells of plain text, which every format then escapes in its own way."""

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
        is_swept: Whether it holds the values of an axis of the spec's matrix.
    """

    title: str
    definition: str = ""
    is_number: bool = True
    lower_first: bool = True
    is_detail: bool = False
    is_cost: bool = False
    is_swept: bool = False


@dataclass(frozen=True)
class Cell:
    """A table's cell. The page sorts by its `value`, and its `interval` is the text that follows ±.

    If it has `latex`, a LaTeX file gets that as it is, in place of the escaped text.
    """

    text: str
    value: float | None = None
    interval: str = ""
    is_bold: bool = False
    latex: str = ""

    def __str__(self) -> str:
        return f"{self.text} ± {self.interval}" if self.interval else self.text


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

    def brief(self, costs: bool = True) -> "Table":
        """Returns the table without its details, and with its costs only if `costs` is true."""
        kept = []
        for index, column in enumerate(self.columns):
            if not column.is_detail and (costs or not column.is_cost):
                kept.append(index)

        def shortened(row: list) -> list:
            return [row[index] for index in kept]

        groups = [replace(group, rows=list(map(shortened, group.rows))) for group in self.groups]
        return Table(shortened(self.columns), groups)
