"""Names in scripts that Matplotlib's own font lacks."""

import io
import warnings

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

from cil_leaderboard.inputs.details import Confusion
from cil_leaderboard.plots import fonts
from cil_leaderboard.plots.confusion import draw_confusions


@pytest.fixture
def installed(monkeypatch):
    """The paths of the system's fonts, of which there are none yet."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    yield paths
    for remembered in (fonts._installed_fonts, fonts._family_with, fonts._warn_once):
        remembered.cache_clear()


def write_font(path, character):
    """Its one glyph is a filled square of the font's size."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in [(0, 1000), (1000, 1000), (1000, 0)]:
        pen.lineTo(corner)
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "square"])
    font.setupCharacterMap({ord(character): "square"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 0)})
    font.setupHorizontalHeader(ascent=1000, descent=0)
    font.setupNameTable({"familyName": "Squares", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_a_missing_character_comes_from_a_font_that_was_installed_later(installed, tmp_path, caplog, weight):
    (tmp_path / "damaged.ttf").write_text("no font")
    installed += [str(tmp_path / "damaged.ttf"), write_font(tmp_path / "squares.ttf", "雀")]
    figure = Figure((2, 2), dpi=72)
    figure.text(0.2, 0.3, "雀", size=50, weight=weight)
    fonts.save_figure(figure, tmp_path / "figure.png", "png")
    dark = np.asarray(Image.open(tmp_path / "figure.png").convert("L")) < 128
    assert dark.sum() == pytest.approx(50 * 50, rel=0.05)
    assert not caplog.messages


def test_without_a_font_there_is_one_plain_warning(installed, caplog):
    confusion = Confusion(["麻雀", "गौरैया"], [(0, 0, 1), (1, 1, 1)], seeds=1, task_ends=[])
    with warnings.catch_warnings(action="error"):
        for title in ("鸟", "นก"):
            draw_confusions(title, {"方法": confusion}, io.BytesIO())
    (message,) = caplog.messages
    assert message.startswith("Warning: no installed font has")
