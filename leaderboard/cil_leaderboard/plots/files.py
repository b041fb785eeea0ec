"""Draws the files of the leaderboard's plots/ folder."""

from cil_leaderboard.inputs.details import Pictures
from cil_leaderboard.plots.contest_plots import Plotter
from cil_leaderboard.plots.palette import Looks
from cil_leaderboard.plots.print_style import printed
from cil_leaderboard.plots.sweep_plot import sweep_drawing
from cil_leaderboard.tables.standings import Standings


def plot_files(standings: Standings, looks: Looks, pictures: Pictures) -> dict[str, bytes]:
    """Returns the content of each file by its path, such as `plots/table-1-accuracy.svg`."""
    drawings = {}
    for contest in standings.contests[: pictures.drawn_count(len(standings.contests))]:
        for name, drawing in Plotter(contest, pictures, looks).drawings().items():
            drawings[f"table-{contest.number}-{name}"] = drawing

    sweeps = [sweep for section in standings.sections for sweep in section.sweeps]
    for number, sweep in enumerate(sweeps, 1):
        if of_sweep := sweep_drawing(sweep, standings.ranking, standings.metric, looks):
            drawings[f"sweep-{number}"] = of_sweep

    files = {}
    for name, drawing in drawings.items():
        for extension, content in printed(drawing, pictures.formats).items():
            files[f"plots/{name}.{extension}"] = content
    return files
