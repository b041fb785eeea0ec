"""Draws a similarity map over its image."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

_FINE = 128
_OUTLINED_SHARE = 0.05


def style() -> AbstractContextManager[None]:
    """A context in which to build and save a figure. Labels stay text in it."""
    return matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9, "axes.titlesize": 9})


def panels(rows: int, columns: int, side: float, margins: tuple[float, float, float]) -> tuple[Figure, np.ndarray]:
    """A grid of square panels without axes. The margins are the left, right and top, in inches like `side`."""
    left, right, top = margins
    gap = 0.08
    below = 0.28
    width = left + columns * (side + gap) + right
    height = top + rows * (side + below)
    figure = Figure((width, height), dpi=110)
    grid = np.empty((rows, columns), dtype=object)
    for row, column in np.ndindex(rows, columns):
        corner = (left + column * (side + gap)) / width, (height - top - side - row * (side + below)) / height
        axes = grid[row, column] = figure.add_axes((*corner, side / width, side / height))
        axes.set_axis_off()
    return figure, grid


def show_image(axes: Axes, pixels: np.ndarray) -> None:
    """On the unit square, with y downwards."""
    axes.imshow(pixels, extent=(0, 1, 1, 0))


def show_map(axes: Axes, pixels: np.ndarray, similarities: Sequence[Sequence[float]] | np.ndarray) -> None:
    """The map between its own extremes, over the image in grey, with its top 5% outlined."""
    fine = _upsampled(similarities)
    show_image(axes, np.asarray(Image.fromarray(pixels).convert("L").convert("RGB")))
    axes.imshow(fine, extent=(0, 1, 1, 0), cmap="inferno", alpha=0.55)
    outline(axes, similarities, "white", "solid")


def outline(axes: Axes, similarities: Sequence[Sequence[float]] | np.ndarray, colour: str, dashes: str) -> None:
    fine = _upsampled(similarities)
    level = np.quantile(fine, 1 - _OUTLINED_SHARE)
    centres = (np.arange(_FINE) + 0.5) / _FINE
    if fine.min() < level < fine.max():
        axes.contour(centres, centres, fine, [level], colors=colour, linestyles=dashes, linewidths=1.3)


def caption(axes: Axes, text: str) -> None:
    axes.text(0.5, -0.03, text, transform=axes.transAxes, ha="center", va="top", fontsize=8)


def _upsampled(similarities: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    coarse = Image.fromarray(np.ascontiguousarray(similarities, dtype=np.float32))
    return np.asarray(coarse.resize((_FINE, _FINE), Image.Resampling.BICUBIC))
