"""Draws one contest's plots for print: accuracy, forgetting, accuracy matrices, cost, IoU, search, added metrics."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from cil_leaderboard.inputs.details import Pictures
from cil_leaderboard.inputs.metrics import METRICS, Metric
from cil_leaderboard.inputs.tracks import BOUND
from cil_leaderboard.plots.fonts import wrapped
from cil_leaderboard.plots.labelled_curves import MOST_LABELLED, Curve, about_dashes, draw_curves, limits_that_fit
from cil_leaderboard.plots.print_style import HEIGHT, Drawing, PlotStyle, about_backbones, new_figure, short
from cil_leaderboard.plots.shown_methods import Choice, choose
from cil_leaderboard.plots.style import grid_shape
from cil_leaderboard.statistics.accuracy_curves import accuracy_curves, accuracy_matrices, metric_curves
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.wording import joined, plot_titles

# A plot holds this many methods if each has a row, or if each has a tile.
_MOST_ROWS = 60
_MOST_TILES = 32
# This many letters fit above a tile, however wide they are.
_TILE_TITLE_WIDTH = 17
# A matrix of more tasks has no room for numbers in its cells.
_MOST_TASKS_WITH_NUMBERS = 5
_MOST_CLASS_TICKS = 11


class Plotter:
    """Draws the plots of one contest."""

    def __init__(self, contest: Contest, pictures: Pictures, style: PlotStyle) -> None:
        self._setting = contest.setting
        self._style = style
        self._looks = style.looks
        titles = map(style.named, contest.lines.method, plot_titles(contest.lines))
        self._lines = contest.lines.assign(title=[short(title) for title in titles])
        self._metrics = pictures.metrics
        self._accuracy = _part_of(pictures.accuracy, contest)
        search = _part_of(pictures.search, contest)
        # A trial that was stopped early was scored on fewer classes.
        self._search_trials = search[search.validation_score.notna() & (search.status == "finished")]

    def drawings(self, added_metrics: Sequence[Metric]) -> dict[str, Drawing]:
        """Returns the plots that have something to show, by the name that ends their file's name."""
        lines = self._lines
        about_seeds = self._style.about_seeds
        drawings = {}

        def add(name: str, draw: Callable[[pd.DataFrame], Figure], choice: Choice, *explanations: str) -> None:
            if len(choice.lines):
                note = joined([about_backbones(choice.lines), *explanations, choice.omissions])
                drawings[name] = Drawing(partial(draw, choice.lines), note)

        choice = choose(lines, MOST_LABELLED, "final_acc")
        add("accuracy", self._draw_accuracy, choice, about_seeds(choice.lines, "Bands"), about_dashes(choice.lines))

        choice = choose(lines, _MOST_ROWS, "forgetting", lacks=lines.forgetting.isna(), why="No old classes")
        add("forgetting", self._draw_forgetting, choice, about_seeds(choice.lines, "Bars"))

        choice = choose(lines, _MOST_TILES, "final_acc")
        add("matrices", self._draw_matrices, choice, "Accuracy on each task (across) after each step (down).")

        why = "Keeps all images, or was trained outside" if lines.trained_outside.any() else "Keeps all images"
        has_no_costs = (lines.track == BOUND) | lines.trained_outside
        choice = choose(lines, MOST_LABELLED, "final_acc", lacks=has_no_costs, why=why)
        add("cost", self._draw_costs, choice)

        choice = choose(lines, _MOST_ROWS, "iou", lacks=lines.iou.isna(), why="No IoU")
        add("iou", self._draw_iou, choice, about_seeds(choice.lines, "Bars"), "A cross is the method's chance level.")

        has_search = lines.method.isin(self._search_trials.method)
        choice = choose(lines, _MOST_ROWS, "final_acc", lacks=~has_search, why="No search")
        add("search", self._draw_search, choice, "The chosen trial is filled.")

        for metric in added_metrics:
            choice = choose(lines, MOST_LABELLED, metric.column, lacks=lines[metric.column].isna(), why="No value")
            explanations = [about_seeds(choice.lines, "Bands"), about_dashes(choice.lines)]
            add(f"metric-{metric.column}", partial(self._draw_metric, metric), choice, *explanations)
        return drawings

    def _draw_accuracy(self, lines: pd.DataFrame) -> Figure:
        """Draws the accuracy on the classes seen, against their number."""
        return self._draw_by_task(accuracy_curves(self._accuracy), lines, "accuracy", within=(0, 1))

    def _draw_metric(self, metric: Metric, lines: pd.DataFrame) -> Figure:
        """Draws a plug-in's metric against the number of classes seen."""
        assert self._metrics is not None
        return self._draw_by_task(metric_curves(self._metrics, metric.column), lines, metric.title)

    def _draw_by_task(
        self, means: pd.DataFrame, lines: pd.DataFrame, y_label: str, within: tuple[float, float] = (-np.inf, np.inf)
    ) -> Figure:
        """Draws a curve for each line, from a table in the form of `accuracy_curves`."""
        figure = new_figure(3.6)
        table = means.loc[self._setting]
        axes = figure.add_subplot(xlabel="classes seen", ylabel=y_label)
        curves = []
        for line in lines.itertuples():
            points = table.loc[line.method]
            # A mean over some of the seeds would pass for that of all.
            points = points[points.seeds == line.seeds]
            x, y = points[["classes", "mean"]].to_numpy(float).T
            spread = self._style.spread_of(points, "mean")
            curves.append(Curve(line.title, x, y, spread, self._looks[line.method], line.track))
        draw_curves(axes, curves, limits_that_fit(curves, within=within))
        class_counts = np.unique(table.classes)
        stride = math.ceil(len(class_counts) / _MOST_CLASS_TICKS)
        axes.set_xticks(class_counts[::stride])
        axes.grid(axis="y")
        return figure

    def _draw_forgetting(self, lines: pd.DataFrame) -> Figure:
        """Draws each method's forgetting with its spread."""
        figure, axes = _figure_with_rows(lines.title, "forgetting")
        self._draw_bars(axes, lines, "forgetting")
        # The line at zero must not widen the axis.
        axes.set_xlim(axes.get_xlim())
        axes.axvline(0, color="#888", linewidth=0.8)
        return figure

    def _draw_matrices(self, lines: pd.DataFrame) -> Figure:
        """Draws each method's accuracy on each task after each task.

        The matrices are tiles of one image, which draws many times faster than a panel for each. Sizes and positions
        are in that image's pixels, and a pixel is one cell of a matrix.
        """
        means = accuracy_matrices(self._accuracy).loc[self._setting]
        task_count = self._accuracy.step.max()
        headings = [wrapped(title, _TILE_TITLE_WIDTH) for title in lines.title]
        rows, columns = grid_shape(len(lines))
        heading_share = 0.12 + 0.13 * max(map(len, headings))
        tile_width = math.ceil(task_count * 1.2)
        tile_height = math.ceil(task_count * (1 + heading_share))
        pixels = np.full((rows * tile_height, columns * tile_width), np.nan)

        figure = new_figure(max(0.3 + rows * tile_height / task_count, 2.2))
        axes = figure.add_subplot(frame_on=False, xticks=[], yticks=[])
        for number, (method, heading) in enumerate(zip(lines.method, headings, strict=True)):
            row, column = divmod(number, columns)
            top = (row + 1) * tile_height - task_count
            left = column * tile_width
            axes.text(left - 0.5, top - 0.55, "\n".join(heading), va="bottom", fontsize=7)
            for (after_task, tested_task), accuracy in means.loc[method].items():
                x = left + tested_task - 1
                y = top + after_task - 1
                pixels[y, x] = accuracy
                if task_count <= _MOST_TASKS_WITH_NUMBERS:
                    _write_accuracy(axes, x, y, accuracy)
        image = axes.imshow(pixels, cmap="cividis", vmin=0, vmax=1, interpolation="none", aspect="auto")
        figure.colorbar(image, shrink=min(0.8, 3 / rows), aspect=30, label="accuracy")
        return figure

    def _draw_costs(self, lines: pd.DataFrame) -> Figure:
        """Draws the final accuracy against each cost, in a panel for each."""
        costs = _comparable_costs(lines)
        legend_height = 0.17 * math.ceil(len(lines) / 3)
        figure = new_figure(HEIGHT - 0.6 + legend_height)
        panels = figure.subplots(1, len(costs), sharey=True)
        for axes, (cost, axis_label) in zip(panels, costs.items(), strict=True):
            for line in lines.to_dict("records"):
                # Without the space, Matplotlib would leave a label that starts with an underscore out of the legend.
                look = self._looks[line["method"]] | {"linestyle": "none", "label": f" {line['title']}"}
                axes.plot(line[cost], line["final_acc"], clip_on=False, fillstyle="none", markersize=6, **look)
            highest = lines[cost].max()
            axes.set(xlabel=axis_label, xlim=(0, 1.08 * highest if highest else 1))
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _, cost=cost: METRICS[cost].shown(value)))
            axes.grid()
        panels[0].set(ylabel="final accuracy")
        handles, labels = panels[-1].get_legend_handles_labels()
        columns = 3 if lines.title.str.len().max() <= 26 else 2
        figure.legend(
            handles, labels, loc="outside upper center", ncols=columns, frameon=False, handletextpad=0, columnspacing=1
        )
        return figure

    def _draw_iou(self, lines: pd.DataFrame) -> Figure:
        """Draws each method's IoU with its spread and its chance level, and names its accuracy."""
        labels = lines.title + lines.final_acc.map(", accuracy {:.2f}".format)
        figure, axes = _figure_with_rows(labels, "IoU")
        self._draw_bars(axes, lines, "iou")
        axes.plot(lines.iou_chance, range(len(lines)), "x", color="#666")
        left, right = axes.get_xlim()
        axes.set_xlim(max(left, -0.02), min(right, 1.04))
        return figure

    def _draw_bars(self, axes: Axes, lines: pd.DataFrame, column: str) -> None:
        """Draws each line's mean with its spread, in a row of its own."""
        spreads = self._style.spread_of(lines, column)
        for row, (method, mean) in enumerate(zip(lines.method, lines[column], strict=True)):
            axes.errorbar(mean, row, xerr=spreads[row], linewidth=1.2, **self._looks[method])

    def _draw_search(self, lines: pd.DataFrame) -> Figure:
        """Draws the validation score of each trial of each method's search."""
        figure, axes = _figure_with_rows(lines.title, "validation score")
        for row, method in enumerate(lines.method):
            trials = self._search_trials[self._search_trials.method == method]
            for is_chosen, scores in trials.groupby("chosen").validation_score:
                fill = "full" if is_chosen else "none"
                axes.plot(scores, [row] * len(scores), linestyle="none", fillstyle=fill, **self._looks[method])
        return figure


def _part_of(table: pd.DataFrame, contest: Contest) -> pd.DataFrame:
    return table[(table.setting == contest.setting) & table.method.isin(contest.lines.method)]


def _comparable_costs(lines: pd.DataFrame) -> dict[str, str]:
    """Returns the costs in which all the lines can be compared, each with the label of its axis."""
    costs = {"stored_bytes": "carried between tasks"}
    if lines.flops.notna().all():
        costs["flops"] = "FLOPs an image"
    if lines.device.nunique() == 1:
        costs["train_seconds"] = "training time"
    else:
        costs["parameters"] = "parameters"
    return costs


def _write_accuracy(axes: Axes, x: int, y: int, accuracy: float) -> None:
    """Writes an accuracy such as `.85` into a matrix's cell, in black on a light cell and in white on a dark one."""
    text = "1" if accuracy >= 0.995 else f"{accuracy:.2f}".removeprefix("0")
    colour = "black" if accuracy > 0.55 else "white"
    axes.text(x, y, text, ha="center", va="center", size=6.5, color=colour)


def _figure_with_rows(labels: pd.Series, x_label: str) -> tuple[Figure, Axes]:
    """Returns an empty plot with a row for each label. The first row is at the top, at y = 0."""
    figure = new_figure(max(1.6, 0.7 + 0.19 * len(labels)))
    axes = figure.add_subplot(xlabel=x_label, ylim=(len(labels) - 0.5, -0.5))
    axes.set_yticks(range(len(labels)), list(labels))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes
