"""The failures that users see as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Raised when the spec, the data or an argument is wrong, which is something that the user can mend.

    `str(error)` says where the mistake is, and what to do about it. `run`, `load`, `load_model` and a `TrainedModel`
    raise it. The command line prints it without a traceback, and exits with status 2.
    """


class DivergedError(Exception):
    """Training or prediction produced a value that is not finite."""


def suggestion(typed: object, known: Iterable[str]) -> str:
    """The likely fix for a name that is not among `known`."""
    by_lower_case = {name.lower(): name for name in known}
    if close := get_close_matches(str(typed).lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    names = sorted(by_lower_case.values())
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."


def listed(problems: Iterable[str], most: int = 20) -> str:
    """One to a line."""
    lines = [line for problem in problems for line in problem.split("\n")]
    return "\n".join(lines[:most]) + f"\nand {len(lines) - most:,} more." * (len(lines) > most)
