import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb

from cil_leaderboard.inputs.details import Name, PaperFacts
from cil_leaderboard.plots.contest_plots import Plotter
from cil_leaderboard.plots.palette import looks
from cil_leaderboard.plots.print_style import PlotStyle
from cil_leaderboard.plots.style import style
from support.boards import board, pictures_of, swept, texts


def words(svg):
    return " ".join(" ".join(ElementTree.fromstring(svg).itertext()).split())


def drawings(found, spread="std", facts=None):
    plot_style = PlotStyle(found.looks, facts or PaperFacts(), spread)
    return Plotter(found.contests[0], pictures_of(found), plot_style).drawings([])


@pytest.mark.parametrize(
    ("spread", "half_width", "note"),
    [("std", 0.02, "one standard deviation"), ("ci95", 4.3027 * 0.02 / 3**0.5, "95% intervals"), ("none", 0, "seeds.")],
)
def test_plots_have_the_tables_spread_and_names_and_an_axis_that_fits(spread, half_width, note):
    found = board(*[("lwf", seed, value, {"forgetting": value}) for seed, value in enumerate([0.78, 0.8, 0.82])])
    plots = drawings(found, spread, PaperFacts({"lwf": Name("LwF")}))
    assert note in plots["accuracy"].note and note in plots["forgetting"].note
    axes = plots["accuracy"].draw().axes[0]
    bottom, top = axes.get_ylim()
    assert bottom == pytest.approx(0.8 - half_width, abs=0.011) and bottom < 0.8 - half_width and 1 < top < 1.02
    assert "LwF" in [text.get_text() for text in axes.texts]
    axes = plots["forgetting"].draw().axes[0]
    assert axes.dataLim.x1 == pytest.approx(0.8 + half_width, abs=1e-4) and axes.get_xlim()[0] > 0.7


def test_each_plot_chooses_its_own_methods_and_names_the_others():
    names = [f"m{number:02}" for number in range(21)]
    extras = [{"forgetting": n / 30, "stored_bytes": n, "parameters": n, "train_seconds": n} for n in range(21)]
    extras[10] |= {"iou": 0.5, "iou_chance": 0.1}
    rows = [(name, 0, 0.9 - n / 30, extras[n]) for n, name in enumerate(names)]
    found = board(*rows, ("lost", 0, None, {"status": "failed", "error": "why"}))
    drawn = {}
    for name, content in texts(found, pictures_of(found)).items():
        if name.endswith(".svg"):
            text = words(content)
            count, note = re.search(r"(\d+) of 22 methods are shown\.(.*?No finished seed: lost\.)", text).groups()
            drawn[name[14:-4]] = set(re.findall(r"m\d\d", text.replace(note, "")))
            assert len(drawn[name[14:-4]]) == int(count) and set(re.findall(r"m\d\d", text)) == set(names)
            assert "95%" not in text and ("IoU" not in text.replace(note, "") or "chance" in text)
    assert drawn["forgetting"] == drawn["matrices"] == set(names) and drawn["iou"] == {"m10"}
    assert drawn["accuracy"] == drawn["cost"] == {*names[:8], *names[-8:]} and "search" not in drawn


def test_fifty_methods_have_fifty_colours_that_show_on_paper():
    colours = 255 * np.array([to_rgb(look["color"]) for look in looks(map(str, range(50))).values()])
    assert min(np.linalg.norm(first - second) for first, second in combinations(colours, 2)) > 30
    assert (colours @ [0.2126, 0.7152, 0.0722]).max() < 200


@pytest.mark.parametrize("plot", ["accuracy", "matrices"])
def test_no_name_runs_into_another_and_no_line_is_hidden(plot):
    found = board(*[(f"icicle+drift_fusion+warm_memory_{n:02}", 0, 0.3 + n // 4 / 5, {}) for n in range(16)])
    with style():
        figure = drawings(found)[plot].draw()
        FigureCanvasAgg(figure).draw()
    names = [text.get_window_extent() for text in figure.axes[0].texts if "icicle" in text.get_text()]
    assert len(names) == 16 and not any(first.overlaps(second) for first, second in combinations(names, 2))
    curves = [line for line in figure.axes[0].lines if len(line.get_xdata()) == 2]
    assert len(curves) == 16 * (plot == "accuracy")
    for under, over in combinations(curves, 2):
        assert under.get_ydata()[-1] != over.get_ydata()[-1] or under.get_linewidth() > over.get_linewidth()


def test_a_sweep_has_one_table_and_a_plot_for_each_axis():
    rows = [("a", 0, 0.5, swept(tasks=n, lr=lr)) for n in ("4", "10") for lr in ("0", "0.01", "1")]
    found = board(*rows, ("a", 0, 0.5, {"setting": "apart"}))
    files = texts(found, pictures_of(found))
    assert re.findall("^## (.*)", files["leaderboard.md"], re.MULTILINE) == ["s", "apart", "Columns"]
    assert "| 1 | a | 10 | 0.01 | 0.500 |" in files["leaderboard.md"]
    assert [sweep.positions for sweep in found.sections[0].sweeps] == [[4, 10], [-3, -2, 0]]
    assert "a, lr=0.01" in words(files["plots/sweep-1.svg"]) and "a, tasks=10" in words(files["plots/sweep-2.svg"])
