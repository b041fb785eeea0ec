"""Draws each method's confusion matrix."""

import math
from collections.abc import Mapping
from typing import IO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from rich.cells import cell_len

from cil_leaderboard.inputs.details import Confusion
from cil_leaderboard.plots.fonts import save_figure
from cil_leaderboard.plots.style import MAX_METHODS, grid_shape, style, title_for
from cil_leaderboard.tables.wording import seeds_in_words

_MAX_NAMED_CLASSES = 100
_MAX_NAME_LENGTH = 24
_INCHES_PER_NAME = 0.085
_INCHES_PER_LETTER = 0.052
_GAP_INCHES = 0.4


def draw_confusions(title: str, confusions: Mapping[str, Confusion], target: IO[bytes]) -> None:
    """Writes a PNG with a panel for each method. All have the same classes, so only the outer panels name them."""
    shown = list(confusions.items())[:MAX_METHODS]
    classes = next(iter(confusions.values())).classes
    ticks = range(0, len(classes), math.ceil(len(classes) / _MAX_NAMED_CLASSES))
    tick_labels = [_shortened(classes[index]) for index in ticks]

    # These sizes are in inches.
    rows, columns = grid_shape(len(shown))
    side = max(2.6, _INCHES_PER_NAME * len(tick_labels))
    pitch = side + _GAP_INCHES
    margin = 0.45 + _INCHES_PER_LETTER * max(map(cell_len, tick_labels))
    width = max(margin + columns * pitch + 0.6, 6)
    height = margin + rows * pitch + 0.4

    with style():
        figure = Figure((width, height), dpi=110)
        heading = f"{title_for(title, len(confusions))}: confusion after the last task"
        figure.suptitle(heading, y=1 - 0.1 / height, weight="bold", fontsize=10)
        for number, (method, confusion) in enumerate(shown):
            row, column = divmod(number, columns)
            left = margin + column * pitch
            bottom = margin + (rows - 1 - row) * pitch
            axes = figure.add_axes((left / width, bottom / height, side / width, side / height))
            image = _draw_matrix(axes, method, confusion, len(classes))
            if column == 0:
                axes.set_yticks(ticks, tick_labels)
                axes.set_ylabel("true class")
            is_lowest_of_its_column = number + columns >= len(shown)
            if is_lowest_of_its_column:
                axes.set_xticks(ticks, tick_labels, rotation=90)
                axes.set_xlabel("predicted class")
        bar = figure.add_axes(((width - 0.85) / width, (height - 3.2) / height, 0.12 / width, 2.4 / height))
        figure.colorbar(image, bar, label="share of the class's images")
        save_figure(figure, target, "png")


def _draw_matrix(axes: Axes, method: str, confusion: Confusion, class_count: int) -> AxesImage:
    """Draws one method's panel, with lines between the tasks, and returns its image for the colour bar."""
    image = axes.imshow(_shares(confusion), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    task_borders = np.array(confusion.task_ends[:-1]) - 0.5
    axes.hlines(task_borders, -0.5, class_count - 0.5, color="#999", linewidth=0.4)
    axes.vlines(task_borders, -0.5, class_count - 0.5, color="#999", linewidth=0.4)
    axes.set(title=f"{method}, {seeds_in_words(confusion.seeds)}", xticks=[], yticks=[])
    axes.tick_params(length=1.5, pad=1.5, labelsize=5.5)
    return image


def _shares(confusion: Confusion) -> np.ndarray:
    """Returns the matrix (true class, predicted class), with each row divided by its number of images."""
    true, predicted, counts = np.array(confusion.counts).T
    class_count = len(confusion.classes)
    matrix = np.zeros((class_count, class_count), dtype=np.float32)
    matrix[true, predicted] = counts
    return matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)


def _shortened(name: str) -> str:
    """Returns the end of a class name that is too long."""
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    return "…" + name[-(_MAX_NAME_LENGTH - 1) :]
