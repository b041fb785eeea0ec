"""The committed results are output folders, which every later release must still open."""

import json
import shutil

import pandas as pd
import pytest

from cil_bench.study.folder import FORMAT
from support.studies import ROOT, cli

FOLDERS = sorted(path.parent for path in (ROOT / "leaderboard" / "results").glob("*/study.json"))


def test_every_format_has_stored_results():
    assert {json.loads((folder / "study.json").read_text())["format"] for folder in FOLDERS} == {*range(1, FORMAT + 1)}


@pytest.mark.parametrize("stored", FOLDERS, ids=lambda folder: folder.name)
def test_the_stored_tables_follow_from_the_stored_records(stored, tmp_path):
    shutil.copy(stored / "study.json", tmp_path)
    shutil.copytree(stored / "trials", tmp_path / "trials")
    cli("leaderboard", tmp_path, "--plots", 0)
    for table in stored.glob("*.csv"):
        expected = pd.read_csv(table)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / table.name)[expected.columns], expected)
    page = (tmp_path / "leaderboard" / "leaderboard.md").read_text()
    assert page == (stored / "leaderboard.md").read_text(), "Run scripts/leaderboard"
