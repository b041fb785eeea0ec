import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

from cil_leaderboard.statistics.significance import compare, half_width, holm
from support.boards import board, seeds_of, swept, texts

# Student's own example (1908): the extra hours of sleep of ten patients under two drugs.
SLEEP = [[0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2], [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]]
HOSTILE = "=<b>a_b</b> | 5% & [red]x"


def test_methods_are_ranked_by_their_mean_within_setting_and_track():
    ranking = board(
        ("replay", 0, 0.9, {"track": "exemplars"}),
        *[("steady", seed, 0.5, {}) for seed in (0, 1)],
        ("lucky", 0, 0.7, {}),
        ("lucky", 1, 0.1, {}),
        ("equal", 0, 0.4, {}),
        ("lucky", 0, 0.99, {"setting": "another"}),
    ).ranking
    assert ranking[["setting", "method", "rank"]].values.tolist() == [
        ["s", "steady", 1],
        ["s", "lucky", 2],
        ["s", "equal", 2],
        ["s", "replay", 1],
        ["another", "lucky", 1],
    ]
    assert ranking.final_acc_std[1] == pytest.approx(0.6 / 2**0.5)


@pytest.mark.parametrize(("status", "shown"), [("failed", "1 of 2, failed"), ("pending", "1 of 2, incomplete")])
def test_a_method_with_a_missing_seed_is_shown_but_not_ranked(status, shown):
    found = board(
        ("partial", 0, 0.9, {}), ("partial", 1, None, {"status": status, "error": "why"}), ("whole", 0, 0.2, {})
    )
    rows = [[str(cell) for cell in row] for row in found.sections[0].measured.groups[0].rows]
    assert [row[:2] for row in rows] == [["1", "whole"], ["–", "partial"]]
    assert shown in rows[1] and not found.is_complete


def test_a_verdict_names_its_track_its_rivals_and_who_was_not_tested():
    stored, failed = {"track": "exemplars"}, ("lost", 0, None, {"status": "failed", "error": "why"})
    rows = [*seeds_of("a", [0.5, 0.51, 0.53]), *seeds_of("b", [0.2, 0.22, 0.2]), *seeds_of("c", [0.7, 0.8], stored)]
    assert board(*rows, failed, ("joint", 0, 0.9, {"track": "bound"})).sections[0].verdicts == [
        "No stored images: a beats b on final_acc (corrected p ≤ 0.002). "
        "Not tested against lost (no rank) or c (another track).",
        "With stored images: no test was possible, as only c is ranked.",
    ]
    (verdict,) = board(*rows[:6], ("apart", 9, 0.1, {})).sections[0].verdicts
    assert "no single winner on final_acc. a beats b. No test of a against apart was possible" in verdict


def test_labels_stay_text_in_every_format():
    label = HOSTILE
    found = board((label, 0, 0.5, {"forgetting": -0.25}))
    files = texts(found)
    assert "=&lt;b&gt;a_b&lt;/b&gt; | 5% &amp; [red]x" in files["index.html"]
    assert r"| =\<b\>a_b\</b\> \| 5% \& \[red\]x |" in files["leaderboard.md"]
    assert r"a\_b\textless{}/b\textgreater{} \textbar{} 5\% \& {[}red{]}x &" in files["leaderboard.tex"]
    (line,) = csv.DictReader(io.StringIO(files["leaderboard.csv"]))
    assert (line["method"], line["forgetting"]) == (f"'{label}", "-0.25")
    console = Console(file=io.StringIO(), width=200)
    found.print(console)
    assert label in console.file.getvalue()


def test_statistics_agree_with_worked_examples():
    found = {name: values[0] for name, values in compare(np.array(SLEEP)).items()}
    assert (found["difference"], found["p"]) == pytest.approx((-1.58, 0.002833), rel=1e-3)
    assert found["difference_ci95"] == pytest.approx((2.4598858 - 0.7001142) / 2)
    assert half_width(1, [2, 3, 10]) == pytest.approx([12.706 / 2**0.5, 4.303 / 3**0.5, 2.262 / 10**0.5], rel=1e-3)
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize("seed", range(5))
def test_pairs_are_tested_on_the_seeds_that_they_share(seed):
    random = np.random.default_rng(seed)
    scores = np.where(random.random((4, 12)) < 0.2, np.nan, random.random((4, 12)))
    found = compare(scores)
    expected = stats.ttest_rel(scores[found["first"]], scores[found["second"]], axis=1, nan_policy="omit")
    assert found["p"] == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(("methods", "seeds"), [(2, 3), (3, 2), (3, 10), (8, 3)])
def test_equal_methods_are_seldom_told_apart(methods, seeds):
    random, studies = np.random.default_rng(0), 2000
    spreads = np.linspace(0.01, 0.05, methods)[:, None]
    draws = random.normal(size=(studies, 1, seeds)) + spreads * random.normal(size=(studies, methods, seeds))
    winners = separated = 0
    for scores in draws:
        found = compare(scores[np.argsort(-scores.mean(1))])
        winners += (found["p_holm"][: methods - 1] < 0.05).all()
        separated += (found["p_holm"] < 0.05).any()
    # Two methods are told apart exactly 5% of the time, so this allows for the simulation's own error.
    most = stats.binom.ppf(0.99, studies, 0.05)
    assert 0.01 * studies < separated <= most and winners <= (most if methods == 2 else 0.05 * studies)


def test_equal_methods_are_seldom_told_apart_beside_others_that_differ():
    random, studies = np.random.default_rng(0), 2000
    true = np.array([0, 0, 0, 0.2, 0.2, 0.5])
    false_claims = true_claims = 0
    for scores in true[:, None] + random.normal(0, 0.01, size=(studies, len(true), 3)):
        found = compare(scores)
        are_equal = true[found["first"]] == true[found["second"]]
        false_claims += (found["p_holm"][are_equal] < 0.05).any()
        true_claims += (found["p_holm"][~are_equal] < 0.05).mean()
    assert false_claims <= 0.05 * studies and true_claims > 0.9 * studies


@pytest.mark.parametrize("seed", range(5))
def test_the_verdict_and_both_csv_files_give_a_pair_one_answer(seed):
    random = np.random.default_rng(seed)
    found = board(*(row for n in range(6) for row in seeds_of(f"m{n}", random.normal(0.5 - 0.03 * n, 0.01, 4))))
    leader, *rivals = found.ranking.itertuples()
    of_leader = found.pairs[found.pairs.method == leader.method].set_index("rival").p_holm
    assert {rival.method: rival.p_vs_leader for rival in rivals} == of_leader.to_dict()
    (verdict,) = found.sections[0].verdicts
    beaten = re.search(r"beats ([m\d, ]+)", verdict)[1].strip().split(", ")
    assert beaten == of_leader.index[of_leader < 0.05].tolist()


def test_a_leader_that_loses_on_the_shared_seeds_is_said_to():
    found = board(*seeds_of("lucky", [0.3, 0.4, 0.5, 0.99]), *seeds_of("steady", [0.35, 0.451, 0.549]))
    assert "On the seeds that they share, it loses to steady." in found.sections[0].verdicts[0]
    assert not found.ranking.winner.any()


def test_a_caveat_marks_its_rows_in_every_format_and_one_of_the_setting_marks_none():
    short = {"cautions": '["It had too few steps. Raise train.epochs."]', "leaked_images": 10, "ours": True}
    found = board(*seeds_of("hasty", [0.6, 0.7], short), *seeds_of("slow", [0.5, 0.4], {"leaked_images": 10}))
    files = texts(found)
    assert "| hasty (cil-bench) § |" in files["leaderboard.md"] and "| slow |" in files["leaderboard.md"]
    assert "§ hasty: It had too few steps. Raise" in files["leaderboard.md"]
    paper = files["table.md"]
    assert "0.650§" in paper and "0.450§" not in paper and "Raise" not in paper
    for sentence in ("§ hasty: It had too few steps.", "10 of the test images", "(cil-bench) A method or variation"):
        assert sentence in paper
    assert r"0.650$^\S$" in files["table.tex"]
    notes = "One part fell back. So did another."
    assert notes in texts(board(("a", 0, 0.5, {"notes": notes})))["table.md"]


@pytest.mark.parametrize("width", [60, 80, 100])
def test_the_terminals_table_fits_and_keeps_what_matters(width):
    more = dict.fromkeys(["avg_inc_acc", "final_acc_task_aware", "forgetting", "flops", "final_acc_top5"], 0.5)
    found = board(*seeds_of("drift_fusion", [0.6, 0.7], more | {"cautions": '["Too few steps."]'}), ("a", 0, 0.1, more))
    console = Console(file=io.StringIO(), width=width)
    found.print(console, has_warned=True)
    output = console.file.getvalue()
    (row,) = [line for line in output.splitlines() if "0.650 ± 0.635" in line]
    assert "drift_fusion §" in row and "Forgetting" in output and ("Avg. inc." in output) == (width > 60)
    assert "Too few steps" not in output and "§ See the warnings above" in output


def test_a_false_winner_is_bold_at_most_one_time_in_twenty():
    random, studies = np.random.default_rng(0), 100
    rows = [
        (method, seed, shared + random.normal(0, 0.02), {"setting": str(number)})
        for number in range(studies)
        for seed, shared in enumerate(random.uniform(0.4, 0.6, 3))
        for method in "abc"
    ]
    assert board(*rows).ranking.winner.sum() <= 0.05 * studies


def test_pairing_finds_a_winner_whose_interval_overlaps_its_rivals():
    found = board(*seeds_of("good", [0.31, 0.52, 0.71, 0.42]), *seeds_of("poor", [0.29, 0.5, 0.68, 0.4]))
    assert found.ranking.winner.tolist() == [True, False] and found.ranking.final_acc_ci95.min() > 0.2
    files = texts(found)
    assert (
        "| **good** | **0.490 ± 0.270** |" in files["leaderboard.md"] and r"\textbf{good}" in files["leaderboard.tex"]
    )


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ([0.5, 0.7, 0.6], [0.6, 0.55, 0.6], "These seeds cannot separate a from b."),
        ([0.9], [0.1], "no test is possible on one seed"),
        ([0.9, 0.9], [0.1, 0.1], "No test of a against b was possible"),
    ],
)
def test_nobody_is_bold_where_the_seeds_cannot_tell(first, second, verdict):
    files = texts(board(*seeds_of("a", first), *seeds_of("b", second)))
    assert verdict in files["leaderboard.md"] and "**a**" not in files["leaderboard.md"]
    assert "textbf" not in files["leaderboard.tex"]


def test_a_leader_by_luck_of_its_own_seeds_is_no_winner():
    found = board(*seeds_of("lucky", [0.30, 0.31, 0.32, 0.99]), *seeds_of("better", [0.40, 0.411, 0.42]))
    assert found.ranking.method[0] == "lucky" and not found.ranking.winner.any()
    assert "different seeds" in found.sections[0].notes[0]


def test_other_backbones_get_other_tables_and_a_bound_gets_no_rank():
    found = board(
        ("a", 0, 0.5, {}), ("b", 0, 0.8, {"backbone": "vit (pretrained)"}), ("joint", 0, 0.9, {"track": "bound"})
    )
    assert [section.title for section in found.sections] == ["s on resnet32", "s on vit (pretrained)"]
    assert found.ranking["rank"].tolist() == [1, pd.NA, 1]


def test_ranking_by_a_measure_of_which_less_is_better():
    rows = ("a", 0, 0.9, {"forgetting": 0.4}), ("b", 0, 0.1, {"forgetting": 0.1}), ("c", 0, 0.5, {})
    ranking = board(*rows, rank_by="forgetting").ranking
    assert (ranking.method.tolist(), ranking["rank"].tolist()) == (["b", "a", "c"], [1, 2, pd.NA])


def test_published_figures_appear_only_for_their_protocol_and_apart():
    cub = {"dataset": "cub200", "split": "4×50", "image_size": 224, "backbone": "resnet34.tv_in1k (pretrained)"}
    measured, published = texts(board(("icicle", 0, 0.111, cub)))["leaderboard.md"].split("### Published, not measured")
    assert re.search(r"icicle on protopnet \| 0.350 \| 0.654 \| 0.728 \| not stated \| Rymarczyk.*Table 2", published)
    assert "0.350" not in measured and "0.111" not in published
    for change in ({"dataset": "cub200, uncropped"}, {"split": "4×5"}, {"backbone": "resnet34"}, {"image_size": 64}):
        assert not board(("icicle", 0, 0.111, cub | change)).sections[0].published
    cifar = {"dataset": "cifar100", "split": "50 + 10×5", "backbone": "resnet18_cifar"}
    assert not board(("pass", 0, 0.1, cifar | {"backbone": "resnet18_cifar (weights 0a1b)"})).sections[0].published
    assert "| drift_fusion, vae | 0.569 | 0.651 |" in texts(board(("pass", 0, 0.1, cifar)))["leaderboard.md"]


@pytest.mark.viewers
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_compiles_whatever_the_labels(tmp_path, packages):
    cub = {"dataset": "cub200", "split": "4×50", "image_size": 224, "backbone": "resnet34 (pretrained)"}
    cub |= {"setting": r"\input{x} #1 ~^$"}
    labels = [HOSTILE, "[0] *", "naïve Žižek ß", "λ=鳥 🐦 «ð»", r"\end{document}"]
    rows = [row for n, label in enumerate(labels) for row in seeds_of(label, [n / 5, n / 5 + 0.001 * n * n], cub)]
    found = board(*rows, ("x", 0, None, cub | {"status": "failed", "error": "100% of {it}\n\nbroke"}))
    (tmp_path / "table.tex").write_bytes(found.files()["leaderboard.tex"])
    paper = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}\input{{table}}\end{{document}}"
    (tmp_path / "paper.tex").write_text(paper)
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert log.returncode == 0, log.stdout[-2000:]
    assert "graphicx" not in packages or not re.search(rb"Overfull .hbox", log.stdout)


def test_top5_is_shown_only_if_every_seed_has_it():
    rows = [
        *seeds_of("new", [0.5, 0.5], {"final_acc_top5": 0.9}),
        ("mixed", 0, 0.4, {}),
        ("mixed", 1, 0.4, {"final_acc_top5": 1}),
    ]
    assert board(*rows).ranking.final_acc_top5.fillna(-1).tolist() == [0.9, -1]


def test_flops_stand_beside_the_stored_bytes_if_every_seed_has_them():
    rows = [("new", 0, 0.5, {"flops": 3.6e9}), ("mixed", 0, 0.4, {}), ("mixed", 1, 0.4, {"flops": 1e6})]
    page = texts(board(*rows))["leaderboard.md"]
    assert "| Carried | FLOPs |" in page and "| 3.6 G |" in page and "1.0 M" not in page
    assert "FLOPs" not in texts(board(rows[1]))["leaderboard.md"]


def test_an_iou_never_comes_without_its_chance_level():
    found = board(("a", 0, 0.5, {"iou": 0.456, "iou_chance": 0.123}), rank_by="iou")
    console = Console(file=io.StringIO(), width=100)
    found.print(console)
    for name, text in (texts(found) | {"terminal": console.file.getvalue()}).items():
        assert ("0.456" in text and "0.123" in text) or name == "pairs.csv"


def test_a_sweeps_notes_name_the_settings_that_they_concern():
    failed = {"status": "failed", "error": "why"}
    rows = [("a", 0, 0.5, swept(lr=lr) | {"reconstruction": True}) for lr in "12"]
    assert board(*rows, ("b", 0, None, swept(lr="2") | failed)).sections[0].notes == [
        "† A reconstruction, not the authors' implementation: a.",
        "With lr=2: b failed on seed 0: why",
    ]
