"""What the plots for print share: their size and style, the note beneath them, and how they are saved."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cil_leaderboard.inputs.details import PaperFacts
from cil_leaderboard.plots.fonts import save_figure, wrapped
from cil_leaderboard.plots.palette import Looks
from cil_leaderboard.plots.style import style
from cil_leaderboard.statistics.significance import Spread
from cil_leaderboard.tables.wording import listed

# A plot's usual size, in inches.
WIDTH = 5.6
HEIGHT = 3.3
_NOTE_LETTERS_PER_LINE = 108
_NOTE_INCHES_PER_LINE = 0.13
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "legend.fontsize": 8,
    "lines.markersize": 5,
    "svg.fonttype": "none",
    # Without a fixed salt, an SVG's ids would be random.
    "svg.hashsalt": "cil-bench",
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class PlotStyle:
    """How the plots show methods, so that they agree with the table for a paper that stands beside them.

    Attributes:
        looks: Each method's colour and marker.
        facts: The methods' names.
        spread: What bars and bands show.
    """

    looks: Looks
    facts: PaperFacts
    spread: Spread

    def named(self, method: str, title: str) -> str:
        """Returns a title that starts with the method's label, with the method's name in papers in its place."""
        return self.facts.name_of(method).text + title.removeprefix(method)

    def spread_of(self, table: pd.DataFrame, column: str) -> np.ndarray:
        """Returns the half-width of the bar around each mean in a column. It is NaN where there is none."""
        if self.spread == "none":
            return np.full(len(table), np.nan)
        return table[f"{column}_{self.spread}"].to_numpy(float)

    def about_seeds(self, lines: pd.DataFrame, marks: str) -> str:
        """Returns the note on a plot's spread. `marks` names what shows it, such as `Bands`."""
        if lines.seeds.max() < 2:
            return "One seed, so there are no intervals."
        if self.spread == "none":
            return "Means over seeds."
        shown = "± one standard deviation" if self.spread == "std" else "95% intervals"
        exception = "; one seed has none" if lines.seeds.min() < 2 else ""
        return f"Means over seeds. {marks} are {shown}{exception}."


@dataclass(frozen=True)
class Drawing:
    """A plot that has not been drawn yet.

    Attributes:
        draw: The function that draws it.
        note: The small print, which stands in the picture itself because that goes into papers without a caption.
    """

    draw: Callable[[], Figure]
    note: str


def printed(drawing: Drawing, formats: Sequence[str]) -> dict[str, bytes]:
    """Draws the plot with its note, and returns its file's content in each format, such as `svg`."""
    with style(), matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = drawing.draw()
        note_lines = wrapped(drawing.note, _NOTE_LETTERS_PER_LINE, break_on_hyphens=False)
        if note_lines:
            figure.set_figheight(figure.get_figheight() + _NOTE_INCHES_PER_LINE * len(note_lines))
            figure.supxlabel("\n".join(note_lines), x=0.01, ha="left", fontsize=6.5, color="#555")
        return {file_format: _file_content(figure, file_format) for file_format in formats}


def new_figure(height: float = HEIGHT) -> Figure:
    """Returns an empty figure of the width that all plots for print have."""
    return Figure((WIDTH, height), layout="constrained")


def about_backbones(lines: pd.DataFrame) -> str:
    """Returns the note that names the lines' backbones."""
    backbones = [backbone for backbone in lines.backbone.unique() if backbone]
    return f"On {listed(backbones)}." if backbones else ""


def short(name: str) -> str:
    """Returns the name, without its middle if it is longer than 40 characters."""
    return name if len(name) <= 40 else f"{name[:20]}…{name[-19:]}"


def _file_content(figure: Figure, file_format: str) -> bytes:
    # Without a date, the same results give the same bytes.
    date_field = "Date" if file_format == "svg" else "CreationDate"
    buffer = io.BytesIO()
    save_figure(figure, buffer, file_format, metadata={"Creator": None, date_field: None})
    return buffer.getvalue()
