"""Draws which classes each method confuses."""

import math
from collections.abc import Mapping
from typing import IO

import numpy as np
from matplotlib.figure import Figure
from rich.cells import cell_len

from cil_leaderboard.inputs.details import Confusion
from cil_leaderboard.plots.drift_gallery import MAX_METHODS
from cil_leaderboard.plots.fonts import save_figure
from cil_leaderboard.plots.similarity_maps import style

_MOST_NAMES = 100
_NAME_LENGTH = 24
# In inches.
_PER_NAME = 0.085
_GAP = 0.4


def draw_confusions(title: str, confusions: Mapping[str, Confusion], target: IO[bytes]) -> None:
    """Writes a PNG. All methods have the same classes, so those are named along the picture's edges."""
    if len(confusions) > MAX_METHODS:
        title = f"{title} (the first {MAX_METHODS} of {len(confusions)} methods)"
    shown = list(confusions.items())[:MAX_METHODS]
    classes = shown[0][1].classes
    named = range(0, len(classes), math.ceil(len(classes) / _MOST_NAMES))
    names = [name if len(name := classes[n]) <= _NAME_LENGTH else f"…{name[1 - _NAME_LENGTH :]}" for n in named]
    rows = math.ceil(len(shown) / 4)
    columns = math.ceil(len(shown) / rows)
    side = max(2.6, _PER_NAME * len(names))
    margin = 0.45 + 0.052 * max(map(cell_len, names))
    width = max(margin + columns * (side + _GAP) + 0.6, 6)
    height = margin + rows * (side + _GAP) + 0.4
    with style():
        figure = Figure((width, height), dpi=110)
        figure.suptitle(f"{title}: confusion after the last task", y=1 - 0.1 / height, weight="bold", fontsize=10)
        for number, (method, confusion) in enumerate(shown):
            left = number % columns * (side + _GAP)
            bottom = (rows - 1 - number // columns) * (side + _GAP)
            axes = figure.add_axes(((margin + left) / width, (margin + bottom) / height, side / width, side / height))
            image = axes.imshow(_shares(confusion), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
            for lines in (axes.hlines, axes.vlines):
                lines(np.array(confusion.task_ends[:-1]) - 0.5, -0.5, len(classes) - 0.5, color="#999", linewidth=0.4)
            seeds = f"{confusion.seeds} seed{'s' * (confusion.seeds > 1)}"
            axes.set(title=f"{method}, {seeds}", xticks=[], yticks=[])
            axes.tick_params(length=1.5, pad=1.5, labelsize=5.5)
            if number % columns == 0:
                axes.set_yticks(named, names)
                axes.set_ylabel("true class")
            if number + columns >= len(shown):
                axes.set_xticks(named, names, rotation=90)
                axes.set_xlabel("predicted class")
        bar = figure.add_axes(((width - 0.85) / width, (height - 3.2) / height, 0.12 / width, 2.4 / height))
        figure.colorbar(image, bar, label="share of the class's images")
        save_figure(figure, target, "png")


def _shares(confusion: Confusion) -> np.ndarray:
    true, predicted, counts = np.array(confusion.counts).T
    matrix = np.zeros((len(confusion.classes),) * 2, dtype=np.float32)
    matrix[true, predicted] = counts
    return matrix / matrix.sum(1, keepdims=True).clip(min=1)
