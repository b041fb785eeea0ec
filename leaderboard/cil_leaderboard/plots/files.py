"""Draws the files of the leaderboard's plots/ folder."""

from collections.abc import Sequence

from cil_leaderboard.inputs.details import Pictures
from cil_leaderboard.plots.contest_plots import Plotter
from cil_leaderboard.plots.print_style import PlotStyle, printed
from cil_leaderboard.plots.sweep_plot import sweep_drawing
from cil_leaderboard.tables.standings import Standings


def plot_files(standings: Standings, style: PlotStyle, pictures: Pictures, columns: Sequence[str]) -> dict[str, bytes]:
    """Returns the content of each file by its path, such as `plots/table-1-accuracy.svg`.

    A plug-in's metric that is a detail is drawn only if it ranks, or is among the `columns` of the table for a paper.
    """
    asked_for = [standings.metric.column, *columns]
    added = [each for each in standings.added_metrics.values() if each.column in asked_for or not each.is_detail]
    drawings = {}
    for contest in standings.contests[: pictures.drawn_count(len(standings.contests))]:
        for name, drawing in Plotter(contest, pictures, style).drawings(added).items():
            drawings[f"table-{contest.number}-{name}"] = drawing

    sweeps = [sweep for section in standings.sections for sweep in section.sweeps]
    for number, sweep in enumerate(sweeps, 1):
        if of_sweep := sweep_drawing(sweep, standings.ranking, standings.metric, style):
            drawings[f"sweep-{number}"] = of_sweep

    files = {}
    for name, drawing in drawings.items():
        for extension, content in printed(drawing, pictures.formats).items():
            files[f"plots/{name}.{extension}"] = content
    return files
