"""Prints the leaderboard in the terminal."""

import json

from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from cil_leaderboard.tables.cells import Column, RowGroup, Table
from cil_leaderboard.tables.sections import Section
from cil_leaderboard.tables.standings import Standings
from cil_leaderboard.tables.wording import CAVEAT_MARK

# A pipe or a file has no width, and is mostly read in a window of about this one.
_WIDTH_IN_A_PIPE = 120


def print_standings(standings: Standings, console: Console, has_warned: bool = False) -> None:
    """Prints each section's tables, verdicts and notes. If the command `has_warned`, its warnings are not repeated."""
    for section in standings.sections:
        console.print(Text.assemble("\n", (section.title, "bold"), "\n", section.description), soft_wrap=True)
        for table in _tables_that_fit(section.measured, console):
            console.print("", table)
        if section.reproduction:
            _print_reproduction(section.reproduction, console)
        notes = _without_warnings(section) if has_warned else section.notes
        for sentence in [*section.verdicts, *notes]:
            console.print(Text(sentence), soft_wrap=True)
    if any(_has_intervals(section.measured) for section in standings.sections):
        console.print(Text("± is the 95% interval of the mean over seeds."))
    if standings.warning:
        console.print(Text(f"\n{standings.warning}", "bold"))


def _without_warnings(section: Section) -> list[str]:
    """Returns the notes, with a pointer in place of those that were printed before the trials began."""
    as_json = {cautions for contest in section.contests for cautions in contest.rows.cautions.dropna()}
    warnings = tuple(warning for cautions in as_json for warning in json.loads(cautions))
    others = [note for note in section.notes if not note.endswith(warnings)]
    is_marked = any(CAVEAT_MARK in note for note in section.notes if note not in others)
    return [*others, f"{CAVEAT_MARK} See the warnings above."] if is_marked else others


def _has_intervals(table: Table) -> bool:
    return any(cell.interval for group in table.groups for row in group.rows for cell in row)


def _print_reproduction(reproduction: Table, console: Console) -> None:
    for group in reproduction.groups:
        title = "Against published figures"
        if group.title:
            title += f", {group.title}"
        console.print("", _terminal_table(title, reproduction.columns, group))


def _tables_that_fit(whole: Table, console: Console) -> list[rich_table.Table]:
    """Returns a table for each track. While they are too wide, the column that matters least is dropped."""
    room = console.width if console.is_terminal else min(console.width, _WIDTH_IN_A_PIPE)
    unbounded = console.options.update_width(10_000)
    from_the_right = whole.columns[::-1]
    dispensable = [column for column in from_the_right if column.is_detail]
    dispensable += [column for column in from_the_right if column.is_cost]
    dispensable += [column for column in from_the_right if column.is_secondary]
    for count in range(len(dispensable) + 1):
        version = whole.without(dispensable[:count])
        tables = [_terminal_table(group.title, version.columns, group) for group in version.groups]
        widths = [console.measure(table, options=unbounded).maximum for table in tables]
        if all(width <= room for width in widths):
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
