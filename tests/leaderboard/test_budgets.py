"""Methods are ranked together only at equal budgets, and every format names the budget and the backbone."""

import io

import pandas as pd
import pytest
from rich.console import Console
from scipy.stats import ttest_rel

from support.boards import board, pictures_of, seeds_of, swept, texts

SMALL = {"track": "exemplars", "memory": "500 in all", "stored_images": 500}
LARGE = {"track": "exemplars", "memory": "2,000 in all", "stored_images": 1980}
REPLAY, GDUMB = [0.50, 0.52, 0.51], [0.30, 0.31, 0.31]
ROWS = [
    *seeds_of("derpp", [0.90, 0.91, 0.93], LARGE),
    *seeds_of("gdumb", GDUMB, SMALL),
    *seeds_of("replay", REPLAY, SMALL),
    *seeds_of("lwf", [0.2, 0.2, 0.3], {"stored_images": 0}),
]


def test_each_budget_has_its_own_ranks_tests_and_verdict():
    found = board(*ROWS)
    ranking = found.ranking[["method", "memory", "rank", "winner"]].to_numpy().tolist()
    assert ranking == [
        ["lwf", "", 1, False],
        ["replay", "500 in all", 1, True],
        ["gdumb", "500 in all", 2, False],
        ["derpp", "2,000 in all", 1, False],
    ]
    (pair,) = pd.read_csv(io.StringIO(texts(found)["pairs.csv"])).itertuples()
    assert (pair.memory, pair.method, pair.rival) == ("500 in all", "replay", "gdumb")
    assert pair.p_holm == pytest.approx(ttest_rel(REPLAY, GDUMB).pvalue)
    verdict = found.sections[0].verdicts[1]
    assert verdict.startswith("With stored images (500 in all): replay beats gdumb")
    assert "derpp (another budget)" in verdict


def test_every_format_names_the_budgets_and_the_only_backbone():
    backbone = {"backbone": "test (untrained)"}
    found = board(*[(*row[:3], row[3] | backbone) for row in ROWS])
    terminal = Console(width=80, record=True, file=io.StringIO())
    found.print(terminal)
    shown = texts(found) | {"terminal": terminal.export_text()}
    for name, text in shown.items():
        assert "test (untrained)" in text, name
        if not name.endswith(".csv"):
            assert text.index("images (500 in all)") < text.index("images (2,000 in all)"), name
        if not name.startswith("table") and not name.endswith(".csv"):
            assert "1,980" in text, name
    assert "**0.510" in shown["table.md"] and "**0.913" not in shown["table.md"]
    assert "Images" not in texts(board(*ROWS[-3:]))["leaderboard.md"]


def test_plots_name_the_budgets():
    from cil_leaderboard.inputs.details import PaperFacts
    from cil_leaderboard.plots.contest_plots import Plotter
    from cil_leaderboard.plots.print_style import PlotStyle, printed

    found = board(*ROWS)
    drawing = Plotter(found.contests[0], pictures_of(found), PlotStyle(found.looks, PaperFacts(), "std")).drawings([])[
        "accuracy"
    ]
    picture = printed(drawing, ["svg"])["svg"].decode()
    assert ">derpp (2,000 in all)<" in picture and ">lwf<" in picture and "On resnet32." in picture


def test_a_seed_that_has_not_run_stays_with_its_method():
    found = board(*seeds_of("replay", [0.5], SMALL), ("replay", 1, None, LARGE | {"status": "pending"}))
    assert found.ranking[["memory", "seeds", "planned_seeds"]].to_numpy().tolist() == [["500 in all", 1, 2]]


def test_a_sweep_of_budgets_is_one_group_for_a_paper_unless_a_setting_has_two():
    rows = [
        (method, 0, accuracy, budget | swept(**{"memory.total": total}))
        for total, budget in [("500", SMALL), ("2000", LARGE)]
        for method, accuracy in [("replay", 0.6), ("gdumb", 0.4)]
    ]
    table = texts(board(*rows))["table.md"]
    assert "*With stored images (by setting: 500 in all; 2,000 in all)*" in table
    assert "| replay | **0.600** | **0.600** | **1.00** |" in table
    found = board(*rows, ("derpp", 0, 0.9, LARGE | swept(**{"memory.total": "500"})))
    assert "| replay | **0.600** | – | **1.00** |" in texts(found)["table.md"]
    labels = {series.label for series in found.sections[0].sweeps[0].series}
    assert labels == {"derpp (2,000 in all)", "replay (the setting's budget)", "gdumb (the setting's budget)"}
