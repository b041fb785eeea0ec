"""Gives each method one look in all plots, on the page, in print and in MLflow."""

from collections.abc import Iterable
from functools import cache
from itertools import cycle, product
from typing import Any

import numpy as np

# Okabe and Ito's, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#000000")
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
"""Matplotlib's markers, and Plotly's names for them."""
# It shares no factor with the number of markers, so no pair returns before both have gone round.
_MOST_COLOURS = 64

Looks = dict[str, dict[str, Any]]


def looks(methods: Iterable[str]) -> Looks:
    """A colour and a marker for each method, in the order in which they first appear."""
    # Markers change along with the colours, so that a plot printed in grey can be read too.
    pairs = zip(dict.fromkeys(methods), cycle(_colours()), cycle(SYMBOLS))
    return {method: {"color": colour, "marker": marker} for method, colour, marker in pairs}


@cache
def _colours() -> list[str]:
    """Each further one is the farthest from all before it, among those that show on white paper."""
    grid = np.array(list(product(range(0, 256, 17), repeat=3)))
    places = _oklab(grid)
    is_clear = (places[:, 0] > 0.35) & (places[:, 0] < 0.8) & (np.hypot(places[:, 1], places[:, 2]) > 0.06)
    grid = grid[is_clear]
    places = places[is_clear]
    found = list(COLOURS)
    taken = _oklab(np.array([list(bytes.fromhex(colour[1:])) for colour in found]))
    nearest = np.linalg.norm(places[:, None] - taken, axis=2).min(1)
    while len(found) < _MOST_COLOURS:
        farthest = nearest.round(9).argmax()
        found.append(f"#{bytes(grid[farthest].tolist()).hex()}")
        nearest = np.minimum(nearest, np.linalg.norm(places - places[farthest], axis=1))
    return found


def _oklab(rgb: np.ndarray) -> np.ndarray:
    """Ottosson's colour space, in which distances match what the eye sees."""
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]]
    to_lab = [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    return np.cbrt((rgb / 255) ** 2.2 @ np.transpose(to_cones)) @ np.transpose(to_lab)
