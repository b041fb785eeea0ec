"""Gives each method one look in all plots, on the page, in print and in MLflow."""

from collections.abc import Iterable
from functools import cache
from itertools import cycle, product
from typing import Any

import numpy as np

# These are Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#000000")
# The keys are Matplotlib's markers, and the values are Plotly's names for them.
SYMBOLS = {
    "o": "circle",
    "s": "square",
    "^": "triangle-up",
    "D": "diamond",
    "v": "triangle-down",
    "P": "cross",
    "X": "x",
    "*": "star",
    "<": "triangle-left",
    "p": "pentagon",
    ">": "triangle-right",
}
# It shares no factor with the number of markers, so no pair returns before both have gone round.
_MOST_COLOURS = 64

# Each method's `color` and `marker`, as Matplotlib's keyword arguments.
Looks = dict[str, dict[str, Any]]


def looks(methods: Iterable[str]) -> Looks:
    """Returns a colour and a marker for each method, in the order in which they first appear."""
    # Markers change along with the colours, so that a plot printed in grey can be read too.
    pairs = zip(dict.fromkeys(methods), cycle(_colours()), cycle(SYMBOLS))
    return {method: {"color": colour, "marker": marker} for method, colour, marker in pairs}


@cache
def _colours() -> list[str]:
    """Returns `COLOURS` and further ones, each of which is the farthest from all before it."""
    candidates = np.array(list(product(range(0, 256, 17), repeat=3)))
    points = _oklab(candidates)
    lightness = points[:, 0]
    chroma = np.hypot(points[:, 1], points[:, 2])
    shows_on_paper = (lightness > 0.35) & (lightness < 0.8) & (chroma > 0.06)
    candidates = candidates[shows_on_paper]
    points = points[shows_on_paper]

    colours = list(COLOURS)
    taken_rgb = np.array([list(bytes.fromhex(colour.removeprefix("#"))) for colour in colours])
    distance_to_taken = np.linalg.norm(points[:, None] - _oklab(taken_rgb), axis=2).min(axis=1)
    while len(colours) < _MOST_COLOURS:
        # Rounding lets every machine break a tie in the same way.
        farthest = distance_to_taken.round(9).argmax()
        red, green, blue = candidates[farthest]
        colours.append(f"#{red:02x}{green:02x}{blue:02x}")
        distance_to_taken = np.minimum(distance_to_taken, np.linalg.norm(points - points[farthest], axis=1))
    return colours


def _oklab(rgb: np.ndarray) -> np.ndarray:
    """Converts colours (n, 3) from 0 to 255 into Ottosson's Oklab, in which distances match what the eye sees."""
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]]
    to_lab = [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    linear = (rgb / 255) ** 2.2
    cones = linear @ np.transpose(to_cones)
    return np.cbrt(cones) @ np.transpose(to_lab)
