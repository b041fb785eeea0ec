"""Writes index.html and leaderboard.md."""

from collections.abc import Mapping

from cil_leaderboard.inputs.details import Details, Pictures
from cil_leaderboard.page.script_data import script_data
from cil_leaderboard.plots.palette import Looks
from cil_leaderboard.tables.standings import Standings
from cil_leaderboard.tables.templating import render

PAGE_FILES = ("index.html", "leaderboard.md")


def page_files(
    standings: Standings, looks: Looks, details: Mapping[tuple[str, str], Details], pictures: Pictures | None
) -> dict[str, str]:
    """Returns the text of each file by its name. Without `pictures`, the page has no plots."""
    variables = {
        "board": standings,
        "data": script_data(standings, looks, details, pictures),
        "galleries": pictures.galleries if pictures else {},
        "plotly": _plotly_script() if pictures else "",
    }
    return {name: render("cil_leaderboard.page", name, **variables) for name in PAGE_FILES}


def _plotly_script() -> str:
    """Returns Plotly's JavaScript, which the page carries so that it works offline."""
    from plotly.offline import get_plotlyjs

    return get_plotlyjs()
