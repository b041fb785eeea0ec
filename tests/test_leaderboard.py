import csv
import io

import pandas as pd
import pytest
from rich.console import Console

from cil_bench.study.tables import RESULT_COLUMNS
from cil_leaderboard import Leaderboard


def board(*rows):
    defaults = {"setting": "s", "status": "finished", "track": "exemplar_free", "reconstruction": False, "tuning": "-"}
    defaults |= {"backbone": "resnet32", "head": "linear", "notes": "", "constant_maps": 0}
    named = [defaults | {"method": method, "seed": seed, "final_acc": acc} | extra for method, seed, acc, extra in rows]
    return Leaderboard("title", pd.DataFrame(named, columns=RESULT_COLUMNS))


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
    assert [row[:2] for row in found.sections[0].rows] == [("1", "whole"), ("–", "partial")]
    assert shown in found.sections[0].rows[1] and not found.is_complete


def test_labels_stay_text_in_every_format():
    label = "=<b>a_b</b> | 5% & [red]x"
    found = board((label, 0, 0.5, {"forgetting": -0.25}))
    files = found.files()
    assert "=&lt;b&gt;a_b&lt;/b&gt; | 5% &amp; [red]x" in files["index.html"]
    assert r"| =\<b\>a_b\</b\> \| 5% \& \[red\]x |" in files["leaderboard.md"]
    assert r"a\_b\textless{}/b\textgreater{} \textbar{} 5\% \& {[}red{]}x &" in files["leaderboard.tex"]
    (line,) = csv.DictReader(io.StringIO(files["leaderboard.csv"]))
    assert (line["method"], line["forgetting"]) == (f"'{label}", "-0.25")
    console = Console(file=io.StringIO(), width=200)
    found.print(console)
    assert label in console.file.getvalue()
