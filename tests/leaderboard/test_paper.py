"""The table for a paper."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cil_leaderboard import PaperStyle
from support.boards import board, seeds_of, swept, texts
from support.studies import ROOT, cli

OTHER = {"setting": "t"}
ROWS = [
    *seeds_of("a", [0.5, 0.7], {"forgetting": 0.3}),
    *seeds_of("b", [0.4, 0.42], {"forgetting": 0.1}),
    *seeds_of("a", [0.2, 0.2], OTHER | {"forgetting": 0.3}),
    *seeds_of("b", [0.2, 0.2], OTHER | {"forgetting": 0.4}),
    *seeds_of("once", [0.9, 0.9], OTHER),
    *seeds_of("joint", [0.95, 0.97], {"track": "bound"}),
]


def grid(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def table(*rows, **style):
    return grid(texts(board(*rows), style=PaperStyle(**style))["table.md"])


def test_methods_go_down_and_settings_across_with_the_best_in_bold_and_the_mean_rank():
    assert table(*ROWS) == [
        ["Method", "s", "t", "Mean rank"],
        ["*No stored images*", "", "", ""],
        ["a", "**0.600 ± 0.141**", "0.200 ± 0.000", "**1.25**"],
        ["b", "0.410 ± 0.014", "0.200 ± 0.000", "1.75"],
        ["once", "–", "**0.900 ± 0.000**", "–"],
        ["*Bound: all images kept*", "", "", ""],
        ["joint", "0.960 ± 0.014", "–", "–"],
    ]


def test_the_user_chooses_the_columns_the_unit_and_the_spread():
    heading, _, first, second, *_ = table(*ROWS, columns=["forgetting", "final_acc"], percent=True, spread="ci95")
    assert heading[1:3] == ["s: Forgetting", "s: Final"]
    assert first[:3] == ["a", "30.0 ± 0.0", "**60.0 ± 127.1**"] and second[:2] == ["b", "**10.0 ± 0.0**"]
    assert first[-1] == second[-1] == "**1.50**"
    assert table(*ROWS, spread="none")[2][1] == "**0.600**"


@pytest.mark.parametrize("seed", range(3))
def test_mean_ranks_agree_with_scipy(seed):
    scores = np.random.default_rng(seed).integers(1, 5, (6, 4)) / 10
    rows = [(f"m{m}", 0, scores[m, s], {"setting": f"s{s}"}) for m, s in np.ndindex(scores.shape)]
    found = {row[0]: float(row[-1].strip("*")) for row in table(*rows)[2:]}
    expected = stats.rankdata(-scores, axis=0).mean(1)
    assert found == pytest.approx({f"m{m}": rank for m, rank in enumerate(expected)}, abs=0.0051)
    assert list(found.values()) == sorted(found.values())


def test_what_would_mislead_is_marked_or_withheld():
    rows = [
        *seeds_of("tuned", [0.5, 0.5], {"iou": 0.6, "iou_chance": 0.2}),
        *seeds_of("raw", [0.4, 0.4], {"tuning": "not tuned", "reconstruction": True}),
        ("lucky", 0, 0.9, {}),
        ("lucky", 1, None, {"status": "failed", "error": "why"}),
    ]
    page = texts(board(*rows), style=PaperStyle(["final_acc", "iou"], spread="none"))["table.md"]
    assert grid(page)[2:] == [
        ["tuned", "**0.500**", "0.600", "0.200", "**1**"],
        ["raw†", r"0.400\*", "–", "–", "2"],
        ["lucky", "failed", "failed", "failed", "–"],
    ]
    assert "Not tuned, unlike" in page and "† A reconstruction" in page and "s: Chance IoU" in page


def test_a_sweep_is_headed_by_its_values_and_one_seed_promises_no_spread():
    page = texts(board(*[(method, 0, 0.5, swept(tasks=n)) for method in "ab" for n in ("4", "10")]))["table.md"]
    assert grid(page)[0] == ["Method", "tasks=4", "tasks=10", "Mean rank"]
    assert "one seed" in page and "±" not in page


@pytest.mark.viewers
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_command_writes_a_table_of_stored_studies_that_compiles(tmp_path):
    folders = [ROOT / "leaderboard" / "results" / name for name in ("birds-20", "birds-21-40-icicle")]
    command = ["leaderboard", *folders, "--out", tmp_path, "--plots", 0, "--percent", "--columns"]
    assert "Did you mean 'avg_inc_acc'?" in cli(*command, "final_acc,avg_acc", status=2)
    assert not list(tmp_path.iterdir())
    assert "table.tex" in cli(*command, "Final_acc, iou,final_acc/compensated,")
    scores = 100 * pd.read_csv(folders[0] / "results.csv").query("method == 'lwf'").final_acc
    mean, deviation = f"{scores.mean():.1f}", f"{scores.std():.1f}"
    tex, md, html = ((tmp_path / "leaderboard" / f"table.{kind}").read_text() for kind in ("tex", "md", "html"))
    assert rf"LwF & {mean}{{\scriptsize\,$\pm$\,{deviation}}}" in tex and f"| LwF | {mean} ± {deviation} |" in md
    assert f"LwF</th><td>{mean} <small>± {deviation}</small>" in html
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(preamble + r"\begin{document}\input{leaderboard/table}\end{document}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert log.returncode == 0 and b"Overfull" not in log.stdout, log.stdout[-2000:]
