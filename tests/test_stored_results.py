"""The committed results are output folders of format 1, which every later release must still open."""

import shutil

import pandas as pd
import pytest

from support.studies import ROOT, cli

FOLDERS = sorted(path.parent for path in (ROOT / "leaderboard" / "results").glob("*/study.json"))


def test_there_are_stored_results():
    assert FOLDERS


@pytest.mark.parametrize("stored", FOLDERS, ids=lambda folder: folder.name)
def test_the_stored_tables_follow_from_the_stored_records(stored, tmp_path):
    shutil.copy(stored / "study.json", tmp_path)
    shutil.copytree(stored / "trials", tmp_path / "trials")
    cli("leaderboard", tmp_path)
    for table in stored.glob("*.csv"):
        expected = pd.read_csv(table)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / table.name)[expected.columns], expected)
