"""Draws curves with their intervals, and names each at its right end in place of a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cil_leaderboard.inputs.tracks import BOUND, EXEMPLARS, budgets
from cil_leaderboard.plots.print_style import short

# This many names fit beside a plot.
MOST_LABELLED = 16
# An axis leaves this share of its data's range free at each end.
_MARGIN = 0.04
_LINE_STYLES = {EXEMPLARS: "dashed", BOUND: "dotted"}


@dataclass(frozen=True)
class Curve:
    """One method's curve.

    Attributes:
        label: The name at its end.
        x: The points' x coordinates.
        y: The points' means over seeds.
        interval: The half-width of the band around each mean.
        look: The method's colour and marker.
        track: The method's track, which decides whether the curve is dashed.
    """

    label: str
    x: np.ndarray
    y: np.ndarray
    interval: np.ndarray
    look: dict[str, Any]
    track: str


def draw_curves(axes: Axes, curves: Sequence[Curve], y_limits: tuple[float, float]) -> None:
    """Draws and names the curves. Markers are hollow, and a curve that others cover is wider, so none is hidden."""
    bottom, top = y_limits
    axes.set_ylim(bottom, top)
    for number, curve in enumerate(curves):
        covering = [later for later in curves[number + 1 :] if _coincide(curve, later, 0.012 * (top - bottom))]
        axes.plot(
            curve.x,
            curve.y,
            fillstyle="none",
            # A long curve gets about 20 markers.
            markevery=len(curve.x) // 21 + 1,
            linestyle=_LINE_STYLES.get(curve.track, "solid"),
            linewidth=1.1 + 1.3 * min(len(covering), 3),
            **curve.look,
        )
        low = curve.y - curve.interval
        high = curve.y + curve.interval
        axes.fill_between(curve.x, low, high, color=curve.look["color"], alpha=0.07, linewidth=0)
    # This fixes the limits, so that the names' markers do not widen them.
    axes.set_xlim(axes.get_xlim())
    _name_curves(axes, curves, bottom, top)


def limits_that_fit(
    curves: Sequence[Curve], also: Sequence[float] = (), within: tuple[float, float] = (-np.inf, np.inf)
) -> tuple[float, float]:
    """Returns the ends of an axis with room for the curves, their bands and `also` these heights.

    `within` has the values that are possible at all. A band that passes them is cut off.
    """
    heights = [np.asarray(also, dtype=float)]
    for curve in curves:
        heights += [curve.y, curve.y - curve.interval, curve.y + curve.interval]
    possible = np.concatenate(heights).clip(*within)
    bottom = float(np.nanmin(possible))
    top = float(np.nanmax(possible))
    span = top - bottom
    if span == 0:
        span = max(abs(top), 1)
    return bottom - _MARGIN * span, top + _MARGIN * span


def about_dashes(lines: pd.DataFrame) -> str:
    """Returns the note that explains the dashed and dotted curves among those of `lines`."""
    sentences = []
    if (lines.track == EXEMPLARS).any():
        stated = f" ({'; '.join(budgets(lines))})" if budgets(lines) else ""
        sentences.append(f"Dashed: with stored images{stated}.")
    if (lines.track == BOUND).any():
        sentences.append("Dotted: all images kept.")
    return " ".join(sentences)


def _coincide(first: Curve, second: Curve, within: float) -> bool:
    """Says whether two curves are closer than `within` over at least half of their way."""
    return np.array_equal(first.x, second.x) and bool(np.median(abs(first.y - second.y)) < within)


def _name_curves(axes: Axes, curves: Sequence[Curve], bottom: float, top: float) -> None:
    """Writes each curve's marker and name to the right of the plot, with a thin line from the curve's end."""
    # In this transform, x is a share of the plot's width, and y is in the data's units.
    beside_plot = axes.get_yaxis_transform()
    gap = (top - bottom) / (MOST_LABELLED + 1)
    heights = _spread_apart([curve.y[-1] for curve in curves], gap, bottom, top)
    for curve, height in zip(curves, heights, strict=True):
        end = (curve.x[-1], curve.y[-1])
        thin_line = {"arrowstyle": "-", "color": curve.look["color"], "linewidth": 0.4, "shrinkA": 4, "shrinkB": 4}
        axes.annotate("", end, (1.05, height), textcoords=beside_plot, arrowprops=thin_line)
        axes.plot(1.05, height, transform=beside_plot, clip_on=False, fillstyle="none", **curve.look)
        axes.text(1.08, height, short(curve.label), transform=beside_plot, va="center", fontsize=8)


def _spread_apart(heights: list[float], gap: float, bottom: float, top: float) -> np.ndarray:
    """Moves the heights until they are `gap` apart and between `bottom` and `top`, without changing their order."""
    order = np.argsort(heights, kind="stable")
    room_below = gap * np.arange(len(order))
    # Once the room for the lower names is subtracted, the heights are far enough apart if they never fall.
    packed = np.array(heights)[order] - room_below
    pushed_up = np.maximum.accumulate(packed)
    pushed_down = np.minimum.accumulate(packed[::-1])[::-1]
    balanced = (pushed_up + pushed_down) / 2
    within_limits = balanced.clip(bottom + gap / 2, top - gap / 2 - room_below[-1])
    return (within_limits + room_below)[order.argsort()]
