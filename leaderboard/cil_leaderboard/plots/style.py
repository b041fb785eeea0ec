"""What all figures share: their text style, and how panels of methods are laid out."""

import math
from contextlib import AbstractContextManager

import matplotlib

# A figure with a panel or a row for each method shows no more methods than this.
MAX_METHODS = 24
_MAX_PANELS_IN_A_ROW = 4


def style() -> AbstractContextManager[None]:
    """Returns the context in which to build and save a figure. In it, a `$` in a label does not start a formula."""
    return matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9, "axes.titlesize": 9})


def grid_shape(panel_count: int) -> tuple[int, int]:
    """Returns the rows and columns of a grid with as few rows as possible, which are filled evenly."""
    rows = math.ceil(panel_count / _MAX_PANELS_IN_A_ROW)
    columns = math.ceil(panel_count / rows)
    return rows, columns


def title_for(title: str, method_count: int) -> str:
    """Returns the title, with a remark if there are more methods than a figure shows."""
    if method_count > MAX_METHODS:
        return f"{title} (the first {MAX_METHODS} of {method_count} methods)"
    return title
