"""Saves figures whose names are in any script. Matplotlib's own font lacks many, such as Chinese, Thai and Hindi."""

import logging
import textwrap
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from rich.cells import cell_len

_NO_FONT = (
    "Warning: no installed font has all the characters of the names in the figures, so some are drawn as boxes. "
    "Install a font for their script, such as Noto Sans, then delete the figures and run the command again."
)
# Many fonts have no bold face. Matplotlib then takes the regular one, which is right, and logs it each time.
logging.getLogger("matplotlib.font_manager").addFilter(lambda record: "find font weight" not in record.getMessage())


def save_figure(figure: Figure, target: IO[bytes] | Path, file_format: str, **options: Any) -> None:
    """Saves the figure. A character that a text's font lacks is taken from an installed font that has it."""
    is_legible = True
    for text in figure.findobj(Text):
        families = list(text.get_fontfamily())
        for character in _missing_characters(text):
            if fallback := _family_with(character):
                families.append(fallback)
            else:
                is_legible = False
        text.set_fontfamily(list(dict.fromkeys(families)))
    # In an SVG that keeps its text as text, the reader's own fonts draw it.
    keeps_text = file_format == "svg" and matplotlib.rcParams["svg.fonttype"] == "none"
    if not is_legible and not keeps_text:
        _warn_once()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(target, format=file_format, **options)


def wrapped(text: str, width: int, break_on_hyphens: bool = True) -> list[str]:
    """Breaks text into lines about as wide as `width` Latin letters. A Chinese character is as wide as two."""
    characters = width * len(text) // max(cell_len(text), 1)
    return textwrap.wrap(text, max(characters, 1), break_on_hyphens=break_on_hyphens)


def _missing_characters(text: Text) -> list[str]:
    """Returns the characters of the text that its own font cannot draw."""
    if text.get_text().isascii():
        return []
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    printable = filter(str.isprintable, text.get_text())
    return [character for character in printable if not font.get_char_index(ord(character))]


@cache
def _family_with(character: str) -> str | None:
    """Returns the first installed font family that has the character."""
    for family, code_points in _installed_fonts().items():
        if ord(character) in code_points:
            return family
    return None


@cache
def _installed_fonts() -> dict[str, set[int]]:
    """Returns each installed family's code points, with sans-serif families first.

    It also tells Matplotlib of the fonts that were installed after Matplotlib made its own list.
    """
    found: dict[str, set[int]] = {}
    known = {entry.fname for entry in font_manager.fontManager.ttflist}
    for path in sorted(font_manager.findSystemFonts()):
        # Matplotlib cannot use a damaged file, or a font of bitmaps such as colour emoji.
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            if path not in known:
                font_manager.fontManager.addfont(path)
            # Last Resort has a box for every character.
            is_last_resort = "lastresort" in font.family_name.lower().replace(" ", "")
            if font.scalable and not is_last_resort:
                found.setdefault(font.family_name, set(font.get_charmap()))
    sans_first = sorted(found, key=lambda family: "Sans" not in family)
    return {family: found[family] for family in sans_first}


@cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(_NO_FONT)
