"""The printed plot of a sweep: the ranking's metric against one swept value."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.plots.palette import Looks
from cil_leaderboard.plots.printing import (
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
from cil_leaderboard.tables.notes import listed
from cil_leaderboard.tables.sweeps import Sweep


def sweep_drawing(sweep: Sweep, ranking: pd.DataFrame, metric: Metric, looks: Looks) -> Drawing | None:
    """None if no method has the metric."""
    curves = []
    places = {}
    for series in sweep.series:
        lines = ranking.loc[series.lines].assign(x=series.positions).dropna(subset=metric.column)
        if len(lines):
            x, y, interval = lines[["x", metric.column, f"{metric.column}_ci95"]].to_numpy(float).T
            curves.append(Curve(series.label, x, y, interval, looks[lines.method.iloc[0]], lines.track.iloc[0]))
            places[series.label] = lines
    if not curves:
        return None
    curves.sort(key=lambda curve: curve.y.mean(), reverse=not metric.lower_is_better)
    shown = curves[:MOST_LABELLED]
    left_out = [curve.label for curve in curves[MOST_LABELLED:]]
    lines = pd.concat([places[curve.label] for curve in shown])

    def draw() -> Figure:
        figure = new_figure()
        axes = figure.add_subplot(xlabel=sweep.axis, ylabel=metric.column)
        values = lines[metric.column].to_numpy(float)
        if metric.column == "iou":
            values = np.append(values, 0)
            for curve in shown:
                axes.plot(curve.x, places[curve.label].iou_chance, "x:", color=curve.look["color"], linewidth=0.7)
        margin = 0.12 * (np.ptp(values) or 0.1)
        draw_curves(axes, shown, (values.min() - margin, values.max() + margin))
        axes.set_xticks(sweep.positions, map(short, sweep.values))
        if len(sweep.values) * max(map(len, sweep.values)) > 36:
            axes.tick_params("x", labelrotation=25)
            for label in axes.get_xticklabels():
                label.set(ha="right", rotation_mode="anchor")
        axes.grid(axis="y")
        return figure

    notes = [about_backbones(lines), about_seeds(lines, "Bands"), about_dashes(lines)]
    if metric.column == "iou":
        notes.append("Crosses: chance.")
    notes.append(f"The worst are left out for space: {listed(left_out, 30)}." * bool(left_out))
    return Drawing(draw, " ".join(filter(None, notes)))
