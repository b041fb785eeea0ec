"""Draws how the old classes' feature means drift, and how well each method's estimates follow them."""

from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cil_leaderboard.plots.fonts import save_figure
from cil_leaderboard.plots.palette import COLOURS, Looks
from cil_leaderboard.plots.style import MAX_METHODS, grid_shape, style, title_for


class _Panel(NamedTuple):
    """A panel's title, and the columns of drift.csv that its solid and its dashed lines show."""

    title: str
    solid: str
    dashed: str | None = None


_DRIFT_PANELS = (
    _Panel("Distance to the true means (dashed: unmoved)", "distance", "unmoved_distance"),
    _Panel("Cosine with the true means (dashed: unmoved)", "cosine", "unmoved_cosine"),
    _Panel("Change of class relations (dashed: true)", "relation_change", "true_relation_change"),
    _Panel("Accuracy", "acc"),
    _Panel("Entropy over classes", "class_entropy"),
    _Panel("Cross-entropy over classes", "class_cross_entropy"),
    _Panel("Entropy over images", "image_entropy"),
)


def draw_drift(title: str, table: pd.DataFrame, looks: Looks, target: IO[bytes]) -> None:
    """Writes a PNG of each measure of drift after each task. `table` is one setting's part of drift.csv."""
    with style():
        title = f"{title}: old classes' estimated means, averaged over seeds"
        figure, grid = _figure_of_panels(title, len(_DRIFT_PANELS) + 1, panel_width=3.5, panel_height=2.8)
        over_tasks = grid[:-1]
        against_distance = grid[-1]
        for method, rows in table.groupby("method", sort=False):
            means = rows.groupby("step").mean(numeric_only=True)
            look = {"markersize": 3.5, **looks[method]}
            for axes, panel in zip(over_tasks, _DRIFT_PANELS, strict=True):
                axes.plot(means[panel.solid], **look)
                if panel.dashed:
                    axes.plot(means[panel.dashed], linestyle="dashed", linewidth=0.9, color=look["color"])
            # Without the space, Matplotlib would leave a label that starts with an underscore out of the legend.
            against_distance.plot(means.distance, means.acc, label=f" {method}", **look)
        for axes, panel in zip(over_tasks, _DRIFT_PANELS, strict=True):
            axes.set(title=panel.title, xlabel="step")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        against_distance.set(title="Accuracy against distance, step by step", xlabel="distance")
        figure.legend(loc="outside lower center", ncols=7, frameon=False)
        save_figure(figure, target, "png")


def draw_paths(
    title: str, paths: Mapping[str, Sequence[Sequence[Sequence[float]]]], names: Sequence[str], target: IO[bytes]
) -> None:
    """Writes a PNG of the paths that some classes' true and estimated means take in a plane.

    `paths` has an array (classes, tasks, 4) for each method. Its last axis holds the true mean's x and y, and then the
    estimated mean's. `names` are the names of the classes.
    """
    shown = list(paths.items())[:MAX_METHODS]
    with style():
        title = title_for(f"{title}: class means, step by step", len(paths))
        figure, grid = _figure_of_panels(title, len(shown), panel_width=3.2, panel_height=3.1, min_width=7)
        for axes, (method, class_paths) in zip(grid, shown, strict=True):
            for path, colour in zip(np.array(class_paths), COLOURS, strict=False):
                true = path[:, :2]
                estimated = path[:, 2:]
                axes.plot(*true.T, color=colour, linewidth=1.2)
                axes.plot(*estimated.T, color=colour, linewidth=1.2, linestyle="dashed")
                axes.plot(*true[-1], "o", color=colour)
                axes.plot(*estimated[-1], "D", color=colour, markerfacecolor="white")
            axes.set(title=method, xticks=[], yticks=[], aspect="equal", adjustable="datalim")
        _add_paths_legend(figure, names[: len(class_paths)])
        save_figure(figure, target, "png")


def _add_paths_legend(figure: Figure, class_names: Sequence[str]) -> None:
    handles = [Line2D([], [], color=colour) for colour in COLOURS[: len(class_names)]]
    handles.append(Line2D([], [], color="grey", marker="o"))
    handles.append(Line2D([], [], color="grey", marker="D", markerfacecolor="white", linestyle="dashed"))
    labels = [f" {name}" for name in class_names]
    labels += ["true, at the end", "estimated, at the end"]
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)


def _figure_of_panels(
    title: str, panel_count: int, panel_width: float, panel_height: float, min_width: float = 0
) -> tuple[Figure, list[Axes]]:
    """Returns a titled figure and its panels, row by row. The sizes are in inches."""
    rows, columns = grid_shape(panel_count)
    width = max(panel_width * columns, min_width)
    height = panel_height * rows + 0.7
    figure = Figure((width, height), dpi=110, layout="constrained")
    figure.suptitle(title, weight="bold", fontsize=10)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(panel_count)]
