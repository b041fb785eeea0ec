"""Gives each method one look in all plots."""

from collections.abc import Iterable
from itertools import cycle, product
from typing import Any

# Okabe and Ito's, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000")
_MARKERS = "os^DvP"

Looks = dict[str, dict[str, Any]]


def looks(methods: Iterable[str]) -> Looks:
    """A colour and a marker for each method, in the order in which they first appear."""
    # Markers change along with the colours, so that a plot printed in grey can be read too.
    pairs = cycle(product(range(len(_MARKERS)), range(len(COLOURS))))
    return {
        method: {"color": COLOURS[colour], "marker": _MARKERS[(shift + colour) % len(_MARKERS)]}
        for method, (shift, colour) in zip(dict.fromkeys(methods), pairs, strict=False)
    }
