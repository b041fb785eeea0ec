"""Draws a prototype's similarity map over its image."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

# Maps are enlarged to this many pixels a side before they are drawn.
_RESOLUTION = 128
_OUTLINED_SHARE = 0.05
# Images and maps both fill the unit square, with y downwards.
_UNIT_SQUARE = (0, 1, 1, 0)

Similarities = Sequence[Sequence[float]] | np.ndarray


def panels(rows: int, columns: int, side: float, margins: tuple[float, float, float]) -> tuple[Figure, np.ndarray]:
    """Returns a figure and its grid of square panels, which have no ticks or frames.

    The margins are the left, right and top one, in inches like `side`.
    """
    left_margin, right_margin, top_margin = margins
    column_width = side + 0.08
    # A caption fits under each panel.
    row_height = side + 0.28
    width = left_margin + columns * column_width + right_margin
    height = top_margin + rows * row_height
    figure = Figure((width, height), dpi=110)
    grid = np.empty((rows, columns), dtype=object)
    for row, column in np.ndindex(rows, columns):
        left = left_margin + column * column_width
        bottom = height - top_margin - side - row * row_height
        axes = figure.add_axes((left / width, bottom / height, side / width, side / height))
        axes.set_axis_off()
        grid[row, column] = axes
    return figure, grid


def show_image(axes: Axes, pixels: np.ndarray) -> None:
    """Draws the image on the unit square, with y downwards."""
    axes.imshow(pixels, extent=_UNIT_SQUARE)


def show_map(axes: Axes, pixels: np.ndarray, similarities: Similarities) -> None:
    """Draws the map over the image in grey, and outlines its top 5%. The colours span the map's own range."""
    grey = Image.fromarray(pixels).convert("L").convert("RGB")
    show_image(axes, np.asarray(grey))
    axes.imshow(_enlarged(similarities), extent=_UNIT_SQUARE, cmap="inferno", alpha=0.55)
    outline(axes, similarities, "white", "solid")


def outline(axes: Axes, similarities: Similarities, colour: str, line_style: str) -> None:
    """Draws a line around the map's top 5%. A constant map gets none."""
    enlarged = _enlarged(similarities)
    level = np.quantile(enlarged, 1 - _OUTLINED_SHARE)
    centres = (np.arange(_RESOLUTION) + 0.5) / _RESOLUTION
    if enlarged.min() < level < enlarged.max():
        axes.contour(centres, centres, enlarged, [level], colors=colour, linestyles=line_style, linewidths=1.3)


def _enlarged(similarities: Similarities) -> np.ndarray:
    coarse = Image.fromarray(np.ascontiguousarray(similarities, dtype=np.float32))
    return np.asarray(coarse.resize((_RESOLUTION, _RESOLUTION), Image.Resampling.BICUBIC))
