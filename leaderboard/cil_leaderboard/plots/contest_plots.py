"""The printed plots of one contest."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from cil_leaderboard.inputs.details import Pictures
from cil_leaderboard.inputs.metrics import BOUND, METRICS
from cil_leaderboard.plots.fonts import wrapped
from cil_leaderboard.plots.palette import Looks
from cil_leaderboard.plots.printing import (
    HEIGHT,
    MOST_LABELLED,
    Curve,
    Drawing,
    about_backbones,
    about_dashes,
    about_seeds,
    draw_curves,
    new_figure,
    short,
)
from cil_leaderboard.plots.shown_methods import Choice, choose
from cil_leaderboard.statistics.accuracy_curves import accuracy_curves, accuracy_matrices, titles
from cil_leaderboard.statistics.contests import Contest

# How many methods a plot with a row for each, and the matrices' tiles, can hold.
_IN_ROWS = 60
_IN_TILES = 32
# The letters that fit above a tile, however wide they are.
_TITLE_WIDTH = 17


class Plotter:
    def __init__(self, contest: Contest, pictures: Pictures, looks: Looks) -> None:
        self._setting = contest.setting
        self._looks = looks
        self._lines = contest.lines.assign(title=list(map(short, titles(contest.lines))))
        self._accuracy, search = (
            table[(table.setting == contest.setting) & table.method.isin(contest.lines.method)]
            for table in (pictures.accuracy, pictures.search)
        )
        # One that was stopped early was scored on fewer classes.
        self._trials = search[search.validation_score.notna() & (search.status == "finished")]

    def drawings(self) -> dict[str, Drawing]:
        ways: dict[str, tuple[Callable[[pd.DataFrame], Figure], Callable[[pd.DataFrame], str]]] = {
            "accuracy": (self._curves, lambda lines: f"{about_seeds(lines, 'Bands')} {about_dashes(lines)}"),
            "forgetting": (self._forgetting, lambda lines: about_seeds(lines, "Bars")),
            "matrices": (self._matrices, lambda _: "Accuracy on each task (across) after each step (down)."),
            "cost": (self._cost, lambda _: ""),
            "iou": (self._iou, lambda lines: f"{about_seeds(lines, 'Bars')} A cross is the method's chance level."),
            "search": (self._search, lambda _: "The chosen trial is filled."),
        }
        found = {}
        for name, choice in self._choices().items():
            draw, explain = ways[name]
            if len(choice.lines):
                notes = [about_backbones(choice.lines), explain(choice.lines), choice.omissions]
                found[name] = Drawing(partial(draw, choice.lines), " ".join(filter(None, notes)))
        return found

    def _choices(self) -> dict[str, Choice]:
        lines = self._lines
        return {
            "accuracy": choose(lines, MOST_LABELLED, "final_acc"),
            "forgetting": choose(lines, _IN_ROWS, "forgetting", lines.forgetting.isna(), "No old classes"),
            "matrices": choose(lines, _IN_TILES, "final_acc"),
            "cost": choose(lines, MOST_LABELLED, "final_acc", lines.track == BOUND, "Keeps all images"),
            "iou": choose(lines, _IN_ROWS, "iou", lines.iou.isna(), "No IoU"),
            "search": choose(lines, _IN_ROWS, "final_acc", ~lines.method.isin(self._trials.method), "No search"),
        }

    def _curves(self, lines: pd.DataFrame) -> Figure:
        figure = new_figure(3.6)
        table = accuracy_curves(self._accuracy).loc[self._setting]
        axes = figure.add_subplot(xlabel="classes seen", ylabel="accuracy")
        curves = []
        for line in lines.itertuples():
            x, y, interval = table.loc[line.method][["classes", "mean", "interval"]].to_numpy(float).T
            curves.append(Curve(line.title, x, y, interval, self._looks[line.method], line.track))
        draw_curves(axes, curves, (0, 1.02))
        seen = np.unique(table.classes)
        axes.set_xticks(seen[:: math.ceil(len(seen) / 11)])
        axes.grid(axis="y")
        return figure

    def _forgetting(self, lines: pd.DataFrame) -> Figure:
        figure, axes = _rows_of(lines.title, "forgetting")
        for row, line in enumerate(lines.itertuples()):
            axes.errorbar(line.forgetting, row, xerr=line.forgetting_ci95, linewidth=1.2, **self._looks[line.method])
        axes.axvline(0, color="#888", linewidth=0.8)
        return figure

    def _matrices(self, lines: pd.DataFrame) -> Figure:
        # All are tiles of one image, which draws many times faster than a panel for each.
        means = accuracy_matrices(self._accuracy).loc[self._setting]
        steps = self._accuracy.step.max()
        headings = [wrapped(title, _TITLE_WIDTH) for title in lines.title]
        across = math.ceil(len(lines) / math.ceil(len(lines) / 4))
        heading = 0.12 + 0.13 * max(map(len, headings))
        down = math.ceil(len(lines) / across)
        wide = math.ceil(steps * 1.2)
        tall = math.ceil(steps * (1 + heading))
        tiles = np.full((down * tall, across * wide), np.nan)
        figure = new_figure(max(0.3 + down * tall / steps, 2.2))
        axes = figure.add_subplot(frame_on=False, xticks=[], yticks=[])
        for number, (method, words) in enumerate(zip(lines.method, headings, strict=True)):
            top = (number // across + 1) * tall - steps
            left = number % across * wide
            axes.text(left - 0.5, top - 0.55, "\n".join(words), va="bottom", fontsize=7)
            for (step, task), value in means.loc[method].items():
                tiles[top + step - 1, left + task - 1] = value
                if steps <= 5:
                    text = "1" if value >= 0.995 else f"{value:.2f}"[1:]
                    ink = "k" if value > 0.55 else "w"
                    axes.text(left + task - 1, top + step - 1, text, ha="center", va="center", size=6.5, color=ink)
        image = axes.imshow(tiles, cmap="cividis", vmin=0, vmax=1, interpolation="none", aspect="auto")
        figure.colorbar(image, shrink=min(0.8, 3 / down), aspect=30, label="accuracy")
        return figure

    def _cost(self, lines: pd.DataFrame) -> Figure:
        costs = {"stored_bytes": "carried between tasks"}
        costs |= {"flops": "FLOPs an image"} if lines.flops.notna().all() else {}
        costs |= {"train_seconds": "training time"} if lines.device.nunique() == 1 else {"parameters": "parameters"}
        figure = new_figure(HEIGHT - 0.6 + 0.17 * math.ceil(len(lines) / 3))
        for axes, (cost, title) in zip(figure.subplots(1, len(costs), sharey=True), costs.items(), strict=True):
            for line in lines.to_dict("records"):
                # Matplotlib leaves a label that starts with an underscore out of the legend.
                look = self._looks[line["method"]] | {"linestyle": "none", "label": f" {line['title']}"}
                axes.plot(line[cost], line["final_acc"], clip_on=False, fillstyle="none", markersize=6, **look)
            axes.set(xlabel=title, xlim=(0, 1.08 * lines[cost].max() or 1))
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _, cost=cost: METRICS[cost].shown(value)))
            axes.grid()
        figure.axes[0].set(ylabel="final accuracy")
        across = 3 if lines.title.str.len().max() <= 26 else 2
        keys = axes.get_legend_handles_labels()
        figure.legend(*keys, loc="outside upper center", ncols=across, frameon=False, handletextpad=0, columnspacing=1)
        return figure

    def _iou(self, lines: pd.DataFrame) -> Figure:
        figure, axes = _rows_of(lines.title + lines.final_acc.map(", accuracy {:.2f}".format), "IoU")
        for row, line in enumerate(lines.itertuples()):
            axes.errorbar(line.iou, row, xerr=line.iou_ci95, linewidth=1.2, **self._looks[line.method])
        axes.plot(lines.iou_chance, range(len(lines)), "x", color="#666")
        axes.set_xlim(0, 1.04)
        return figure

    def _search(self, lines: pd.DataFrame) -> Figure:
        figure, axes = _rows_of(lines.title, "validation score")
        for row, method in enumerate(lines.method):
            for chosen, scores in self._trials[self._trials.method == method].groupby("chosen").validation_score:
                fill = "full" if chosen else "none"
                axes.plot(scores, [row] * len(scores), linestyle="none", fillstyle=fill, **self._looks[method])
        return figure


def _rows_of(methods: pd.Series, measure: str) -> tuple[Figure, Axes]:
    figure = new_figure(max(1.6, 0.7 + 0.19 * len(methods)))
    axes = figure.add_subplot(xlabel=measure, ylim=(len(methods) - 0.5, -0.5))
    axes.set_yticks(range(len(methods)), list(methods))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes
