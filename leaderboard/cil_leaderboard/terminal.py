"""Prints the leaderboard in the terminal."""

from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from cil_leaderboard.tables.cells import Column, RowGroup, Table
from cil_leaderboard.tables.standings import Standings


def print_standings(standings: Standings, console: Console) -> None:
    """Prints each section's tables, verdicts and notes."""
    for section in standings.sections:
        console.print(Text.assemble("\n", (section.title, "bold"), "\n", section.description), soft_wrap=True)
        for table in _tables_that_fit(section.measured, console):
            console.print("", table)
        if section.reproduction:
            _print_reproduction(section.reproduction, console)
        for sentence in [*section.verdicts, *section.notes]:
            console.print(Text(sentence), soft_wrap=True)
    if any(_has_intervals(section.measured) for section in standings.sections):
        console.print(Text("± is the 95% interval of the mean over seeds."))
    if standings.warning:
        console.print(Text(f"\n{standings.warning}", "bold"))


def _has_intervals(table: Table) -> bool:
    return any(cell.interval for group in table.groups for row in group.rows for cell in row)


def _print_reproduction(reproduction: Table, console: Console) -> None:
    for group in reproduction.groups:
        title = "Against published figures"
        if group.title:
            title += f", {group.title}"
        console.print("", _terminal_table(title, reproduction.columns, group))


def _tables_that_fit(whole: Table, console: Console) -> list[rich_table.Table]:
    """Returns a table for each track. If they are too wide, the details are dropped, and then the costs."""
    unbounded = console.options.update_width(10_000)
    for version in (whole, whole.brief(), whole.brief(costs=False)):
        tables = [_terminal_table(group.title, version.columns, group) for group in version.groups]
        widths = [console.measure(table, options=unbounded).maximum for table in tables]
        if all(width <= console.width for width in widths):
            break
    return tables


def _terminal_table(title: str, columns: list[Column], group: RowGroup) -> rich_table.Table:
    table = rich_table.Table(title=Text(title, "italic"), title_justify="left", box=None, pad_edge=False)
    for column in columns:
        table.add_column(Text(column.title), justify="right" if column.is_number else "left", overflow="fold")
    for row in group.rows:
        texts = [Text(str(cell), "bold" if cell.is_bold else "") for cell in row]
        table.add_row(*texts)
    return table
