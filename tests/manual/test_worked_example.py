"""The manual's worked example, from its bug to its table, with the commands that the page prints."""

import re
import shlex
import shutil

import pytest

import cil_bench
from support.studies import INLINE, ROOT, cli

PAGE = (ROOT / "docs" / "worked-example.md").read_text()
# One seed and two of the five methods show all that the page does.
SMALLER = ("--set", "seeds=[0]", "--set", "methods=[finetune, gpm]")


@pytest.fixture
def folder(tmp_path_factory, monkeypatch):
    """The page's files, written anew for each test. One process can import a plug-in of one name from one place."""
    folder = tmp_path_factory.getbasetemp() / "worked-example"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "recipes").mkdir(parents=True)
    for name, code in re.findall(r"```\w+\n# ([\w/]+\.\w+)\n(.*?)```", PAGE, re.S):
        (folder / name).write_text(code)
    monkeypatch.chdir(folder)
    return folder


def printed(command):
    return shlex.split(re.search(rf"cil-bench ({command} [^>\n]*)", PAGE)[1])


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_the_bug_is_found_as_the_page_shows(folder):
    edit(folder / "gpm.py", "@ basis @ basis.T).view_as", "@ basis.T @ basis).view_as")
    output = cli(*printed("check"), status=1)
    assert output.splitlines()[0] in PAGE and re.search(r"line \d+, in before_step\n.*\n", output)[0] in PAGE
    typed = "p name, gradient.shape, basis.shape\nq\n"
    output = cli(*printed("run"), "--tracking-uri", "none", status=130, typed=typed)
    # The basis's width may differ with a CPU's rounding.
    assert re.search(r"\('\w+', torch.Size.*\[256, ", output)[0] in PAGE


def test_gpm_keeps_the_first_task_and_is_cited_in_the_table(folder):
    cli("run", "study.yaml", *SMALLER, *INLINE)
    before = cil_bench.load("runs/gpm").results
    edit(folder / "study.yaml", "[gpm.py]", "[gpm.py, first_task.py]")
    cli("run", "study.yaml", *SMALLER, *INLINE)
    after = cil_bench.load("runs/gpm").results.set_index("method")
    assert after.train_seconds.tolist() == before.train_seconds.tolist()
    assert after.first_task_acc["gpm"] > after.first_task_acc["finetune"] + 0.1
    cli(*printed("leaderboard"))
    table = (folder / "paper" / "leaderboard" / "table.tex").read_text()
    key = re.search(r"GPM.\\cite\{(\w+)\}", table)[1]
    assert f"{{{key},\n  author = {{Saha and Garg and Roy}}" in cli(*printed("cite"))
