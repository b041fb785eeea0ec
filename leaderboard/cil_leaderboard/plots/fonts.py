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


def save_figure(figure: Figure, target: IO[bytes] | Path, kind: str, **options: Any) -> None:
    """A character that a text's font lacks is taken from an installed font that has it."""
    is_legible = True
    for text in figure.findobj(Text):
        families = [_family_with(character) for character in _missing_characters(text)]
        is_legible &= None not in families
        text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), *filter(None, families)])])
    # In an SVG that keeps its text as text, the reader's own fonts draw it.
    keeps_text = kind == "svg" and matplotlib.rcParams["svg.fonttype"] == "none"
    if not is_legible and not keeps_text:
        _warn_once()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(target, format=kind, **options)


def wrapped(text: str, width: int, break_on_hyphens: bool = True) -> list[str]:
    """Lines about as wide as `width` Latin letters. A Chinese character is as wide as two."""
    characters = width * len(text) // max(cell_len(text), 1)
    return textwrap.wrap(text, max(characters, 1), break_on_hyphens=break_on_hyphens)


def _missing_characters(text: Text) -> list[str]:
    if text.get_text().isascii():
        return []
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    printable = filter(str.isprintable, text.get_text())
    return [character for character in printable if not font.get_char_index(ord(character))]


@cache
def _family_with(character: str) -> str | None:
    return next((family for family, codes in _installed_fonts().items() if ord(character) in codes), None)


@cache
def _installed_fonts() -> dict[str, set[int]]:
    """Each family's code points, with sans-serif families first. Matplotlib's own list misses later installations."""
    found: dict[str, set[int]] = {}
    known = {entry.fname for entry in font_manager.fontManager.ttflist}
    for path in sorted(font_manager.findSystemFonts()):
        # Matplotlib cannot use a damaged file, or a font of bitmaps such as colour emoji.
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            if path not in known:
                font_manager.fontManager.addfont(path)
            # Last Resort has a box for every character.
            if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
                found.setdefault(font.family_name, set(font.get_charmap()))
    return dict(sorted(found.items(), key=lambda entry: "Sans" not in entry[0]))


@cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(_NO_FONT)
