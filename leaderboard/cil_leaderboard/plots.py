"""The plots of one table."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from cil_leaderboard.maps import style
from cil_leaderboard.metrics import BOUND, METRICS
from cil_leaderboard.palette import Looks
from cil_leaderboard.plot_choice import Choice, choose
from cil_leaderboard.statistics import half_width

# How many methods a legend, a plot with a row for each, and the matrices' tiles can hold.
_IN_LEGEND, _IN_ROWS, _IN_TILES = 16, 60, 32
_SIZE = 5.6, 3.3
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "legend.fontsize": 8,
    "lines.markersize": 5,
    "svg.fonttype": "none",
    "svg.hashsalt": "cil-bench",
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    files: dict[str, bytes]
    """By format."""
    omissions: str


@dataclass(frozen=True)
class Plotter:
    lines: pd.DataFrame
    """The table's methods, as ranked."""
    accuracy: pd.DataFrame
    search: pd.DataFrame
    looks: Looks

    def plots(self, formats: Sequence[str]) -> Iterator[Plot]:
        drawings: dict[str, tuple[str, Callable[[pd.DataFrame], Figure]]] = {
            "accuracy": ("Accuracy on all classes seen so far, with 95% intervals.", self._curves),
            "forgetting": ("Forgetting, with 95% intervals. Less is better.", self._forgetting),
            "matrices": ("Accuracy on each task (across) after each step (down), over seeds.", self._matrices),
            "cost": ("Final accuracy against what it costs.", self._cost),
            "iou": ("Stability of explanations against final accuracy, with 95% intervals.", self._iou),
            "search": ("Each search trial's validation score. The chosen one is filled.", self._search),
        }
        for name, choice in self._choices().items():
            caption, draw = drawings[name]
            if len(choice.lines):
                with style(), matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
                    warnings.filterwarnings("ignore", "Glyph .* missing")
                    figure = _with_note(draw(choice.lines), choice.omissions)
                    yield Plot(name, caption, {kind: _saved(figure, kind) for kind in formats}, choice.omissions)

    def _choices(self) -> dict[str, Choice]:
        lines = self.lines.assign(title=self.lines.method.map(_short) + np.where(self.lines.ours, " (ours)", ""))
        return {
            "accuracy": choose(lines, _IN_LEGEND, "final_acc"),
            "forgetting": choose(lines, _IN_ROWS, "forgetting", lines.forgetting.isna(), "No old classes"),
            "matrices": choose(lines, _IN_TILES, "final_acc"),
            "cost": choose(lines, _IN_LEGEND, "final_acc", lines.track == BOUND, "Keeps all images"),
            "iou": choose(lines, _IN_LEGEND, "iou", lines.iou.isna(), "No IoU"),
            "search": choose(lines, _IN_ROWS, "final_acc", ~lines.method.isin(self._trials().method), "No search"),
        }

    def _trials(self) -> pd.DataFrame:
        """One that was stopped early was scored on fewer classes."""
        return self.search[self.search.validation_score.notna() & (self.search.status == "finished")]

    def _curves(self, lines: pd.DataFrame) -> Figure:
        figure = _figure()
        axes, rows = figure.add_subplot(), self.accuracy
        keys = ["method", "step", "seed"]
        totals = rows.assign(right=rows.acc * rows.classes).groupby(keys)[["right", "classes"]].sum()
        steps = totals.assign(acc=totals.right / totals.classes).groupby(keys[:2])
        curves = steps.acc.agg(["mean", "std", "count"]).assign(classes=steps.classes.first())
        curves["interval"] = half_width(curves["std"], curves["count"])
        for line in lines.itertuples():
            curve, look = curves.loc[line.method], self.looks[line.method]
            dashes = {"exemplars": "dashed", BOUND: "dotted"}.get(line.track, "solid")
            axes.plot(curve.classes, curve["mean"], linestyle=dashes, linewidth=1.3, label=_label(line.title), **look)
            low, high = curve["mean"] - curve.interval, curve["mean"] + curve.interval
            axes.fill_between(curve.classes, low, high, color=look["color"], alpha=0.08, linewidth=0)
        axes.set(xlabel="classes seen", ylabel="accuracy", ylim=(0, 1.02))
        seen = np.unique(curves.classes)
        axes.set_xticks(seen[:: math.ceil(len(seen) / 11)])
        axes.grid(axis="y")
        return _with_legend(figure, axes)

    def _forgetting(self, lines: pd.DataFrame) -> Figure:
        figure, axes = _rows_of(lines.title, "forgetting")
        for row, line in enumerate(lines.itertuples()):
            axes.errorbar(line.forgetting, row, xerr=line.forgetting_ci95, linewidth=1.2, **self.looks[line.method])
        axes.axvline(0, color="#888", linewidth=0.8)
        return figure

    def _matrices(self, lines: pd.DataFrame) -> Figure:
        # All are tiles of one image, which draws many times faster than a panel for each.
        means, steps = self.accuracy.groupby(["method", "step", "task"]).acc.mean(), self.accuracy.step.max()
        across = math.ceil(len(lines) / math.ceil(len(lines) / 4))
        down, wide, tall = math.ceil(len(lines) / across), math.ceil(steps * 1.2), math.ceil(steps * 1.4)
        tiles, figure = np.full((down * tall, across * wide), np.nan), _figure(height=max(0.5 + 1.3 * down, 2.2))
        axes = figure.add_subplot(frame_on=False, xticks=[], yticks=[])
        for number, (method, title) in enumerate(zip(lines.method, lines.title, strict=True)):
            top, left = (number // across + 1) * tall - steps, number % across * wide
            axes.text(left - 0.5, top - 0.55, textwrap.fill(title, 18), va="bottom", fontsize=8)
            for (step, task), value in means.loc[method].items():
                tiles[top + step - 1, left + task - 1] = value
                if steps <= 5:
                    text, ink = "1" if value >= 0.995 else f"{value:.2f}"[1:], "k" if value > 0.55 else "w"
                    axes.text(left + task - 1, top + step - 1, text, ha="center", va="center", size=6.5, color=ink)
        image = axes.imshow(tiles, cmap="cividis", vmin=0, vmax=1, interpolation="none", aspect="auto")
        figure.colorbar(image, shrink=0.8, aspect=30, label="accuracy")
        return figure

    def _cost(self, lines: pd.DataFrame) -> Figure:
        costs = {"stored_bytes": "carried between tasks"}
        costs |= {"train_seconds": "training time"} if lines.device.nunique() == 1 else {"parameters": "parameters"}
        figure = _figure()
        for axes, (cost, title) in zip(figure.subplots(1, 2, sharey=True), costs.items(), strict=True):
            for line in lines.to_dict("records"):
                look = self.looks[line["method"]] | {"linestyle": "none", "label": _label(line["title"])}
                axes.plot(line[cost], line["final_acc"], clip_on=False, **look)
            axes.set(xlabel=title, xlim=(0, 1.08 * lines[cost].max() or 1))
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _, cost=cost: METRICS[cost].shown(value)))
            axes.grid()
        figure.axes[0].set(ylabel="final accuracy")
        return _with_legend(figure, axes)

    def _iou(self, lines: pd.DataFrame) -> Figure:
        figure = _figure()
        axes = figure.add_subplot(xlabel="final accuracy", ylabel="IoU", ylim=(0, 1.04))
        for line in lines.itertuples():
            look = self.looks[line.method]
            axes.errorbar(line.final_acc, line.iou, line.iou_ci95, line.final_acc_ci95, color=look["color"], lw=0.7)
            axes.plot(line.final_acc, line.iou, linestyle="none", label=_label(line.title), **look)
        if not pd.isna(chance := lines.iou_chance.mean()):
            axes.axhline(chance, color="#888", linewidth=0.8, linestyle="dotted", label="chance")
        axes.grid()
        return _with_legend(figure, axes)

    def _search(self, lines: pd.DataFrame) -> Figure:
        trials, methods = self._trials(), lines.method
        figure, axes = _rows_of(lines.title, "validation score")
        for row, method in enumerate(methods):
            for chosen, scores in trials[trials.method == method].groupby("chosen").validation_score:
                fill = "full" if chosen else "none"
                axes.plot(scores, [row] * len(scores), linestyle="none", fillstyle=fill, **self.looks[method])
        return figure


def _figure(height: float = _SIZE[1]) -> Figure:
    return Figure((_SIZE[0], height), layout="constrained")


def _rows_of(methods: pd.Series, measure: str) -> tuple[Figure, Axes]:
    figure = _figure(max(_SIZE[1], 0.6 + 0.17 * len(methods)))
    axes = figure.add_subplot(xlabel=measure, ylim=(len(methods) - 0.5, -0.5))
    axes.set_yticks(range(len(methods)), list(methods))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    return figure, axes


def _with_note(figure: Figure, note: str) -> Figure:
    """In the picture itself, which goes into papers without the page's caption."""
    if note:
        lines = textwrap.wrap(note, 108, break_on_hyphens=False)
        figure.set_figheight(figure.get_figheight() + 0.13 * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=6.5, color="#555")
    return figure


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False, handletextpad=0.6)
    return figure


def _short(method: str) -> str:
    return method if len(method) <= 32 else f"{method[:16]}…{method[-15:]}"


def _label(title: str) -> str:
    # Matplotlib leaves a label that starts with an underscore out of the legend.
    return f" {title}"


def _saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata={"Creator": None, "Date" if kind == "svg" else "CreationDate": None})
    return buffer.getvalue()
