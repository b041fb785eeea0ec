"""Puts counts, lists and lengths of time into words for messages."""

from collections.abc import Sequence


def clock_time(seconds: float) -> str:
    """Formats a length of time as hours, minutes and seconds, as in 26:05:00."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"


def first_few(names: Sequence[str], most: int) -> str:
    """Joins the first `most` names with commas, and ends with an ellipsis if there are more."""
    shown = list(names[:most])
    if len(names) > most:
        shown.append("…")
    return ", ".join(shown)


def counted(count: int, thing: str, plural: str = "") -> str:
    """Puts a count before a noun, as in "1 task" or "1,200 tasks". The default `plural` adds an s."""
    if count == 1:
        return f"1 {thing}"
    plural = plural or f"{thing}s"
    return f"{count:,} {plural}"
