"""Draws the drift gallery: one prototype on one image after every task, with a row for each method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np

from cil_leaderboard.plots.fonts import save_figure, wrapped
from cil_leaderboard.plots.similarity_maps import outline, panels, show_image, show_map
from cil_leaderboard.plots.style import MAX_METHODS, style, title_for

# Of a longer stream, this many tasks are shown, evenly spaced.
_MAX_TASKS = 20
_FIRST_MAP_COLOUR = "#56e0f0"


@dataclass(frozen=True)
class Drift:
    """One method's row of the gallery. Each list has an entry for the end of each task.

    Attributes:
        method: The row's label.
        maps: The prototype's similarity maps.
        ious: Each map's IoU with the first, or None if one of them is constant.
        chances: The chance level of the IoU, over all prototypes and images of the first task.
    """

    method: str
    maps: list[list[list[float]]]
    ious: list[float | None]
    chances: list[float | None]


def draw_gallery(title: str, pixels: np.ndarray, drifts: Sequence[Drift], target: IO[bytes]) -> None:
    """Writes the gallery of the test image `pixels` to `target` as a PNG."""
    task_count = len(drifts[0].maps)
    shown_tasks = np.linspace(0, task_count - 1, min(task_count, _MAX_TASKS)).round().astype(int)
    shown_drifts = drifts[:MAX_METHODS]
    with style():
        figure, grid = panels(len(shown_drifts), 1 + len(shown_tasks), side=1.35, margins=(1.5, 0.1, 0.95))
        top = 1 - 0.1 / figure.get_figheight()
        figure.text(0.02, top, title_for(title, len(drifts)), va="top", weight="bold", fontsize=10)
        legend = "White: the prototype's strongest 5%. Dashed: the same after task 1."
        figure.text(0.02, top - 0.24 / figure.get_figheight(), legend, va="top", color="#555")
        for row, drift in zip(grid, shown_drifts, strict=True):
            _draw_row(row, pixels, drift, shown_tasks)
        headings = ["test image", *(f"after task {task + 1}" for task in shown_tasks)]
        for axes, heading in zip(grid[0], headings, strict=True):
            axes.set_title(heading, fontsize=9)
        save_figure(figure, target, "png")


def _draw_row(row: np.ndarray, pixels: np.ndarray, drift: Drift, shown_tasks: np.ndarray) -> None:
    """Draws the method's name and the plain image, and then its map after each of the tasks."""
    show_image(row[0], pixels)
    row[0].text(-0.06, 0.5, "\n".join(wrapped(drift.method, 18)), ha="right", va="center")
    for axes, task in zip(row[1:], shown_tasks, strict=True):
        show_map(axes, pixels, drift.maps[task])
        if task > 0:
            outline(axes, drift.maps[0], _FIRST_MAP_COLOUR, "dashed")
            caption = _iou_caption(drift.ious[task], drift.chances[task])
            axes.text(0.5, -0.03, caption, transform=axes.transAxes, ha="center", va="top", fontsize=8)


def _iou_caption(iou: float | None, chance: float | None) -> str:
    if iou is None:
        return "constant map"
    shown_chance = "unknown" if chance is None else f"{chance:.2f}"
    return f"IoU {iou:.2f}, chance {shown_chance}"
