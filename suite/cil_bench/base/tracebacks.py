"""Picks the user's own frames out of a traceback, most of whose frames are torch's and the suite's."""

import traceback
from collections.abc import Collection
from types import TracebackType

# Of a longer chain of calls, as in a recursion, only the last frames are shown.
_MOST_FRAMES = 8


def own_entries(error: BaseException, packages: Collection[str]) -> list[TracebackType]:
    """Returns the traceback's entries whose code is in these top-level modules, the outermost first."""
    entries = []
    entry = error.__traceback__
    while entry:
        module = str(entry.tb_frame.f_globals.get("__name__"))
        if module.partition(".")[0] in packages:
            entries.append(entry)
        entry = entry.tb_next
    return entries


def own_frames(error: BaseException, packages: Collection[str]) -> str:
    """Returns those entries as Python prints them, with each one's file, line and source."""
    texts = [traceback.format_tb(entry, limit=1)[0] for entry in own_entries(error, packages)[-_MOST_FRAMES:]]
    return "".join(texts).rstrip()
