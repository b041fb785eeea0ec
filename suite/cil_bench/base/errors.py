"""The failures that users see as a message instead of a traceback, and help with wording those messages."""

from collections.abc import Iterable
from difflib import get_close_matches

from cil_bench.base.wording import first_few


class InputError(Exception):
    """Raised when the spec, the data or an argument is wrong, which is something that the user can mend.

    `str(error)` says where the mistake is, and what to do about it. `run`, `load`, `load_model` and a `TrainedModel`
    raise it. The command line prints it without a traceback, and exits with status 2.
    """


class DivergedError(Exception):
    """Training or prediction produced a value that is not finite."""


def suggestion(typed: object, known: Iterable[str]) -> str:
    """Returns a sentence that offers the closest of the `known` names to a mistyped one, or else lists them."""
    by_lower_case = {name.lower(): name for name in known}
    closest = get_close_matches(str(typed).lower(), by_lower_case, n=1)
    if closest:
        return f"Did you mean '{by_lower_case[closest[0]]}'?"
    names = sorted(by_lower_case.values())
    return f"Choose from: {first_few(names, 30)}."


def listed(problems: Iterable[str], most: int = 20) -> str:
    """Puts each problem on a line of its own. After `most` lines, it says only how many more there are."""
    lines = "\n".join(problems).split("\n")
    text = "\n".join(lines[:most])
    if len(lines) > most:
        text += f"\nand {len(lines) - most:,} more."
    return text
