"""Plots of how class means drift. Each function writes a PNG."""

import math
from collections.abc import Mapping, Sequence
from typing import IO

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cil_leaderboard.plots.drift_gallery import MAX_METHODS
from cil_leaderboard.plots.fonts import save_figure
from cil_leaderboard.plots.palette import COLOURS, Looks
from cil_leaderboard.plots.similarity_maps import style

# The title, the y axis's column, and the column of the dashed lines.
_DRIFT_PANELS = (
    ("Distance to the true means (dashed: unmoved)", "distance", "unmoved_distance"),
    ("Cosine with the true means (dashed: unmoved)", "cosine", "unmoved_cosine"),
    ("Change of class relations (dashed: true)", "relation_change", "true_relation_change"),
    ("Accuracy", "acc", None),
    ("Entropy over classes", "class_entropy", None),
    ("Cross-entropy over classes", "class_cross_entropy", None),
    ("Entropy over images", "image_entropy", None),
)


def draw_drift(title: str, table: pd.DataFrame, looks: Looks, target: IO[bytes]) -> None:
    """`table` is a setting's part of drift.csv."""
    with style():
        figure, grid = _figure(f"{title}: old classes' estimated means, averaged over seeds", 8, (3.5, 2.8))
        for method, rows in table.groupby("method", sort=False):
            means = rows.groupby("step").mean(numeric_only=True)
            look = {"markersize": 3.5, **looks[method]}
            for axes, (_, solid, dashed) in zip(grid, _DRIFT_PANELS, strict=False):
                axes.plot(means[solid], **look)
                if dashed:
                    axes.plot(means[dashed], linestyle="dashed", linewidth=0.9, color=look["color"])
            grid[-1].plot(means.distance, means.acc, label=f" {method}", **look)
        for axes, (heading, *_) in zip(grid, _DRIFT_PANELS, strict=False):
            axes.set(title=heading, xlabel="step")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        grid[-1].set(title="Accuracy against distance, step by step", xlabel="distance")
        figure.legend(loc="outside lower center", ncols=7, frameon=False)
        save_figure(figure, target, "png")


def draw_paths(
    title: str, paths: Mapping[str, Sequence[Sequence[Sequence[float]]]], names: Sequence[str], target: IO[bytes]
) -> None:
    """For each method: (classes, steps, the true x and y and the estimated x and y)."""
    with style():
        figure, grid = _figure(f"{title}: class means, step by step", len(paths), (3.2, 3.1), narrowest=7)
        for axes, (method, classes) in zip(grid, paths.items(), strict=False):
            for path, colour in zip(np.array(classes), COLOURS, strict=False):
                axes.plot(*path[:, :2].T, color=colour, linewidth=1.2)
                axes.plot(*path[:, 2:].T, color=colour, linewidth=1.2, linestyle="dashed")
                axes.plot(*path[-1, :2], "o", color=colour)
                axes.plot(*path[-1, 2:], "D", color=colour, markerfacecolor="white")
            axes.set(title=method, xticks=[], yticks=[], aspect="equal", adjustable="datalim")
        keys = [Line2D([], [], color=colour) for colour in COLOURS[: len(classes)]]
        keys.append(Line2D([], [], color="grey", marker="o"))
        keys.append(Line2D([], [], color="grey", marker="D", markerfacecolor="white", linestyle="dashed"))
        labels = [*(f" {name}" for name in names[: len(classes)]), "true, at the end", "estimated, at the end"]
        figure.legend(keys, labels, loc="outside lower center", ncols=3, frameon=False)
        save_figure(figure, target, "png")


def _figure(title: str, panels: int, size: tuple[float, float], narrowest: float = 0) -> tuple[Figure, list]:
    """With at most four panels in a row."""
    if panels > MAX_METHODS:
        title = f"{title} (the first {MAX_METHODS} of {panels} methods)"
        panels = MAX_METHODS
    rows = math.ceil(panels / 4)
    columns = math.ceil(panels / rows)
    figure = Figure((max(size[0] * columns, narrowest), size[1] * rows + 0.7), dpi=110, layout="constrained")
    figure.suptitle(title, weight="bold", fontsize=10)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(panels)]
