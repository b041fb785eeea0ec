"""Prints an explanation in the terminal, and draws it as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from rich.console import Console
from rich.table import Table

from cil_bench.base.files import replacing
from cil_bench.commands.explain.reasons import Cell, Explanation, Reason
from cil_leaderboard.plots.fonts import save_figure, wrapped
from cil_leaderboard.plots.similarity_maps import panels, show_image, show_map
from cil_leaderboard.plots.style import style

_HEADINGS = ("where it fires", "this part…", "…looks like that", "its training image", "share of the score")
_FRAME_COLOUR = "#f0e442"
_COLOUR_FOR = "#0072b2"
_COLOUR_AGAINST = "#d55e00"


def print_explanation(explanation: Explanation, console: Console) -> None:
    """Prints the verdict, and a table with a line for each reason."""
    console.print(explanation.model, style="bold")
    console.print(explanation.verdict, soft_wrap=True)
    console.print(_best_scores(explanation), soft_wrap=True)
    table = Table(box=None, pad_edge=False)
    table.add_column("Prototype", overflow="fold")
    for title in ("Points", "Share", "Fires at (x, y)"):
        table.add_column(title, justify="right")
    for reason in explanation.reasons:
        cell_centre = np.add(reason.cell, 0.5) / reason.similarities.shape
        y, x = (cell_centre * len(explanation.pixels)).round().astype(int)
        table.add_row(reason.name, f"{reason.points:.2f}", f"{reason.share:.1%}", f"{x}, {y}")
    console.print(table)


def draw_explanation(explanation: Explanation, path: Path) -> None:
    """Saves a picture with a row of panels for each reason, in the format that the path's suffix names."""
    reasons = explanation.reasons
    with style():
        figure, grid = panels(len(reasons), len(_HEADINGS), side=1.5, margins=(0.15, 0.5, 1.15))
        for number, line in enumerate([explanation.verdict, explanation.model, _best_scores(explanation)]):
            height = 1 - (0.1 + 0.22 * number) / figure.get_figheight()
            figure.text(0.02, height, line, va="top", weight="normal" if number else "bold")
        for axes, heading in zip(grid[0], _HEADINGS, strict=True):
            axes.set_title(heading, fontsize=9)
        for row, reason in zip(grid, reasons, strict=True):
            _draw_match(row, explanation.pixels, reason)
            _draw_share(row[4], reason, widest=abs(reasons[0].share))
        with replacing(path) as scratch:
            save_figure(figure, scratch, path.suffix[1:].lower())


def _best_scores(explanation: Explanation) -> str:
    return "Best scores: " + ", ".join(f"{name} {score:.2f}" for name, score in explanation.ranking[:3])


def _draw_match(row: np.ndarray, pixels: np.ndarray, reason: Reason) -> None:
    """Fills a row's first four panels: where the prototype fires, that patch, the patch it stands for, its image."""
    shape = reason.similarities.shape
    show_map(row[0], pixels, reason.similarities)
    _show_cell(row[1], pixels, reason.cell, shape, zoom=True)
    if reason.source is None or reason.source_cell is None:
        why = "its training image\nwas not kept" if reason.source_cell else "never projected\nonto a patch"
        row[2].text(0.5, 0.5, why, ha="center", va="center", color="#555")
        return
    _show_cell(row[2], reason.source, reason.source_cell, shape, zoom=True)
    _show_cell(row[3], reason.source, reason.source_cell, shape, zoom=False)


def _show_cell(axes: Axes, pixels: np.ndarray, cell: Cell, shape: tuple[int, ...], zoom: bool) -> None:
    """Shows an image with a frame around one cell of a feature map of this `shape`.

    A zoom includes the neighbouring cells, since a patch sees well beyond its own.
    """
    # Sizes and places are (x, y), as fractions of the image.
    size = 1 / np.array(shape[::-1])
    corner = np.array(cell[::-1]) * size
    show_image(axes, pixels)
    axes.add_patch(Rectangle(tuple(corner), size[0], size[1], fill=False, edgecolor=_FRAME_COLOUR, linewidth=1.5))
    if zoom:
        extent = np.minimum(3 * size, 1)
        left, top = np.clip(corner - size, 0, 1 - extent)
        axes.set(xlim=(left, left + extent[0]), ylim=(top + extent[1], top))


def _draw_share(axes: Axes, reason: Reason, widest: float) -> None:
    """Draws the reason's share as a bar. A share of `widest` fills the panel."""
    axes.set(xlim=(-0.05, 1), ylim=(0, 1))
    axes.text(0, 0.6, "\n".join(wrapped(reason.name, 28)), va="bottom", fontsize=8)
    colour = _COLOUR_FOR if reason.share > 0 else _COLOUR_AGAINST
    axes.add_patch(Rectangle((0, 0.42), abs(reason.share) / widest, 0.13, color=colour))
    axes.text(0, 0.37, f"{reason.share:.1%}, {reason.points:.2f} points", va="top")
