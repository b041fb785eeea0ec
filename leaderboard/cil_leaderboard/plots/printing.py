"""What the printed plots share: their size and style, their labels, and how they are saved."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cil_leaderboard.inputs.metrics import BOUND
from cil_leaderboard.inputs.tracks import EXEMPLARS, budgets
from cil_leaderboard.plots.fonts import save_figure, wrapped
from cil_leaderboard.plots.similarity_maps import style
from cil_leaderboard.tables.notes import listed

WIDTH = 5.6
HEIGHT = 3.3
MOST_LABELLED = 16
_DASHES = {EXEMPLARS: "dashed", BOUND: "dotted"}
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "legend.fontsize": 8,
    "lines.markersize": 5,
    "svg.fonttype": "none",
    "svg.hashsalt": "cil-bench",
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Drawing:
    draw: Callable[[], Figure]
    note: str
    """In the picture itself, which goes into papers without the page's caption."""


@dataclass(frozen=True)
class Curve:
    label: str
    x: np.ndarray
    y: np.ndarray
    interval: np.ndarray
    look: dict[str, Any]
    track: str


def printed(drawing: Drawing, formats: Sequence[str]) -> dict[str, bytes]:
    with style(), matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = drawing.draw()
        if lines := wrapped(drawing.note, 108, break_on_hyphens=False):
            figure.set_figheight(figure.get_figheight() + 0.13 * len(lines))
            figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=6.5, color="#555")
        return {kind: _saved(figure, kind) for kind in formats}


def new_figure(height: float = HEIGHT) -> Figure:
    return Figure((WIDTH, height), layout="constrained")


def about_seeds(lines: pd.DataFrame, marks: str) -> str:
    """`marks` is what shows an interval."""
    if lines.seeds.max() < 2:
        return "One seed, so there are no intervals."
    return f"Means over seeds. {marks} are 95% intervals" + "; one seed has none" * bool(lines.seeds.min() < 2) + "."


def about_backbones(lines: pd.DataFrame) -> str:
    backbones = list(filter(None, lines.backbone.unique()))
    return f"On {listed(backbones)}." if backbones else ""


def about_dashes(lines: pd.DataFrame) -> str:
    stated = f" ({'; '.join(budgets(lines))})" if budgets(lines) else ""
    meanings = {EXEMPLARS: f"Dashed: with stored images{stated}.", BOUND: "Dotted: all images kept."}
    return " ".join(meaning for track, meaning in meanings.items() if (lines.track == track).any())


def draw_curves(axes: Axes, curves: Sequence[Curve], limits: tuple[float, float]) -> None:
    """Each is named at its end. Markers are hollow, and a line that others cover is wider, so that none is hidden."""
    axes.set_ylim(*limits)
    span = limits[1] - limits[0]
    for number, curve in enumerate(curves):
        covering = sum(_coincide(curve, later, 0.012 * span) for later in curves[number + 1 :])
        width = 1.1 + 1.3 * min(covering, 3)
        pen: dict[str, Any] = {**curve.look, "linestyle": _DASHES.get(curve.track, "solid"), "linewidth": width}
        axes.plot(curve.x, curve.y, fillstyle="none", markevery=len(curve.x) // 21 + 1, **pen)
        low = curve.y - curve.interval
        high = curve.y + curve.interval
        axes.fill_between(curve.x, low, high, color=curve.look["color"], alpha=0.07, linewidth=0)
    axes.set_xlim(axes.get_xlim())
    at_edge = axes.get_yaxis_transform()
    gap = span / (MOST_LABELLED + 1)
    for curve, height in zip(curves, _apart([curve.y[-1] for curve in curves], gap, limits), strict=True):
        leader = {"arrowstyle": "-", "color": curve.look["color"], "linewidth": 0.4, "shrinkA": 4, "shrinkB": 4}
        axes.annotate("", (curve.x[-1], curve.y[-1]), (1.05, height), textcoords=at_edge, arrowprops=leader)
        axes.plot(1.05, height, transform=at_edge, clip_on=False, fillstyle="none", **curve.look)
        axes.text(1.08, height, short(curve.label), transform=at_edge, va="center", fontsize=8)


def short(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:20]}…{name[-19:]}"


def _coincide(first: Curve, second: Curve, within: float) -> bool:
    """Over at least half of their way."""
    return np.array_equal(first.x, second.x) and bool(np.median(abs(first.y - second.y)) < within)


def _apart(heights: list[float], gap: float, limits: tuple[float, float]) -> np.ndarray:
    """In the same order, within the limits, and as near to their places as `gap` allows."""
    order = np.argsort(heights, kind="stable")
    room = gap * np.arange(len(order))
    packed = np.array(heights)[order] - room
    evened = (np.maximum.accumulate(packed) + np.minimum.accumulate(packed[::-1])[::-1]) / 2
    return (evened.clip(limits[0] + gap / 2, limits[1] - gap / 2 - room[-1]) + room)[order.argsort()]


def _saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    save_figure(figure, buffer, kind, metadata={"Creator": None, "Date" if kind == "svg" else "CreationDate": None})
    return buffer.getvalue()
