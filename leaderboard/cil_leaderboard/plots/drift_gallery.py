"""The drift gallery: one prototype on one image after every task, with a row for each method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np

from cil_leaderboard.plots.fonts import save_figure, wrapped
from cil_leaderboard.plots.similarity_maps import caption, outline, panels, show_image, show_map, style

MAX_STEPS = 20
MAX_METHODS = 24
_EARLIER = "#56e0f0"


@dataclass(frozen=True)
class Drift:
    """One method's maps after each step, and their IoU with the first."""

    method: str
    maps: list[list[list[float]]]
    ious: list[float | None]
    chances: list[float | None]
    """The chance level of the IoU, over all prototypes and images of the first task."""


def draw_gallery(title: str, pixels: np.ndarray, drifts: Sequence[Drift], target: IO[bytes]) -> None:
    """Writes a PNG."""
    steps = len(drifts[0].maps)
    shown = np.linspace(0, steps - 1, min(steps, MAX_STEPS)).round().astype(int)
    if len(drifts) > MAX_METHODS:
        title = f"{title} (the first {MAX_METHODS} of {len(drifts)} methods)"
        drifts = drifts[:MAX_METHODS]
    with style():
        figure, grid = panels(len(drifts), 1 + len(shown), side=1.35, margins=(1.5, 0.1, 0.95))
        top = 1 - 0.1 / figure.get_figheight()
        figure.text(0.02, top, title, va="top", weight="bold", fontsize=10)
        legend = "White: the prototype's strongest 5%. Dashed: the same after task 1."
        figure.text(0.02, top - 0.24 / figure.get_figheight(), legend, va="top", color="#555")
        for row, drift in zip(grid, drifts, strict=True):
            show_image(row[0], pixels)
            row[0].text(-0.06, 0.5, "\n".join(wrapped(drift.method, 18)), ha="right", va="center")
            for axes, step in zip(row[1:], shown, strict=True):
                show_map(axes, pixels, drift.maps[step])
                if step:
                    outline(axes, drift.maps[0], _EARLIER, "dashed")
                    caption(axes, _score(drift.ious[step], drift.chances[step]))
        for axes, heading in zip(grid[0], ["test image", *(f"after task {step + 1}" for step in shown)], strict=True):
            axes.set_title(heading, fontsize=9)
        save_figure(figure, target, "png")


def _score(iou: float | None, chance: float | None) -> str:
    if iou is None:
        return "constant map"
    return f"IoU {iou:.2f}, chance {'unknown' if chance is None else f'{chance:.2f}'}"
