"""Draws a sweep for print: the metric that ranks, against the values of one axis of the matrix."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.plots.labelled_curves import MOST_LABELLED, Curve, about_dashes, draw_curves, limits_that_fit
from cil_leaderboard.plots.print_style import Drawing, PlotStyle, about_backbones, new_figure, short
from cil_leaderboard.tables.sweeps import Sweep
from cil_leaderboard.tables.wording import joined, listed

# Tick labels are slanted if they need more room than this many letters.
_LETTERS_ALONG_THE_AXIS = 36


def sweep_drawing(sweep: Sweep, ranking: pd.DataFrame, metric: Metric, style: PlotStyle) -> Drawing | None:
    """Returns the plot of the sweep's best curves, or None if no method has the metric."""
    curves = []
    lines_by_label = {}
    for series in sweep.series:
        lines = ranking.loc[series.lines].assign(x=series.positions).dropna(subset=metric.column)
        if len(lines):
            method = lines.method.iloc[0]
            label = style.named(method, series.label)
            x, y = lines[["x", metric.column]].to_numpy(float).T
            spread = style.spread_of(lines, metric.column)
            curves.append(Curve(label, x, y, spread, style.looks[method], lines.track.iloc[0]))
            lines_by_label[label] = lines
    if not curves:
        return None

    curves.sort(key=lambda curve: curve.y.mean(), reverse=not metric.lower_is_better)
    shown = curves[:MOST_LABELLED]
    left_out = [curve.label for curve in curves[MOST_LABELLED:]]
    shown_lines = pd.concat([lines_by_label[curve.label] for curve in shown])
    notes = [about_backbones(shown_lines), style.about_seeds(shown_lines, "Bands"), about_dashes(shown_lines)]
    if metric.column == "iou":
        notes.append("Crosses: chance.")
    if left_out:
        notes.append(f"The worst are left out for space: {listed(left_out, most=30)}.")
    return Drawing(partial(_draw, sweep, metric, shown, lines_by_label), joined(notes))


def _draw(sweep: Sweep, metric: Metric, curves: list[Curve], lines_by_label: dict[str, pd.DataFrame]) -> Figure:
    figure = new_figure()
    axes = figure.add_subplot(xlabel=sweep.axis, ylabel=metric.column)
    chance_levels: list[float] = []
    if metric.column == "iou":
        for curve in curves:
            chances = lines_by_label[curve.label].iou_chance
            axes.plot(curve.x, chances, "x:", color=curve.look["color"], linewidth=0.7)
            chance_levels += chances.tolist()
    draw_curves(axes, curves, limits_that_fit(curves, also=chance_levels))
    _label_ticks(axes, sweep)
    axes.grid(axis="y")
    return figure


def _label_ticks(axes: Axes, sweep: Sweep) -> None:
    axes.set_xticks(sweep.positions, [short(value) for value in sweep.values])
    longest = max(map(len, sweep.values))
    if len(sweep.values) * longest > _LETTERS_ALONG_THE_AXIS:
        axes.tick_params("x", labelrotation=25)
        for label in axes.get_xticklabels():
            label.set(ha="right", rotation_mode="anchor")
