"""The committed results are output folders, which every later release must still open."""

import json
import shutil

import pandas as pd
import pytest

from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.reading.document import load_document
from cil_bench.store.records import FORMAT
from cil_bench.store.spec_files import make_plan
from support.studies import ROOT, cli, write_images

FOLDERS = sorted(path.parent for path in (ROOT / "leaderboard" / "results").glob("*/study.json"))
MANIFESTS = {folder: json.loads((folder / "study.json").read_text()) for folder in FOLDERS}
MAIN_FOLDERS = [folder for folder in FOLDERS if MANIFESTS[folder]["name"] in ("birds-20", "cifar-20", "cifar-100-cold")]


def test_every_earlier_format_has_stored_results():
    assert {manifest["format"] for manifest in MANIFESTS.values()} >= {*range(1, FORMAT)}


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


@pytest.mark.parametrize("stored", FOLDERS, ids=lambda folder: folder.name)
def test_the_stored_results_have_the_methods_of_their_spec(stored, tmp_path, monkeypatch):
    # Specs in different folders may share a file name, so the study's name tells them apart.
    namesakes = (ROOT / "specs").rglob(f"{stored.name}.yaml")
    (spec,) = [path for path in namesakes if load_document(path).values.get("name") == MANIFESTS[stored]["name"]]
    values = load_document(spec).values
    monkeypatch.setenv("CIL_DATA", str(tmp_path))
    # A data set that can be downloaded is planned without its images.
    if root := values.get("dataset", {}).get("root", "").partition("/")[2]:
        classes = {"birds60": 60, "cifar100": 100, "PACS": 7}[root]
        names = order if isinstance(order := values["scenario"]["order"], list) else list(map(str, range(classes)))
        for domain in values["scenario"].get("domains", [""]):
            write_images(tmp_path / root / domain, names, train=values["dataset"].get("shots", 2), test=1)
    planned = {(setting.name, method.label) for setting in make_plan(spec).settings for method in setting.methods}
    assert {(row["setting"], row["method"]) for row in MANIFESTS[stored]["rows"]} == planned


def test_the_main_leaderboard_follows_from_the_stored_records(tmp_path):
    cli("leaderboard", *MAIN_FOLDERS, "--out", tmp_path, "--plots", 0)
    page = (tmp_path / "leaderboard" / "leaderboard.md").read_text()
    assert page == (ROOT / "leaderboard" / "leaderboard.md").read_text(), "Run scripts/leaderboard"


def test_every_recipe_is_in_a_stored_study_in_which_it_learns():
    results = pd.concat(pd.read_csv(folder / "results.csv") for folder in FOLDERS)
    assert set(results.status) == {"finished"}
    learned = set()
    for folder in FOLDERS:
        accuracy = pd.read_csv(folder / "accuracy.csv")
        # The oldest tables do not have the tasks' sizes.
        if "classes" not in accuracy:
            continue
        taught = accuracy[accuracy.step == accuracy.task].groupby(["setting", "method", "task"])
        is_above_chance = taught.acc_task_aware.mean() > 1 / taught.classes.mean() + 0.1
        of_every_task = is_above_chance.groupby(["setting", "method"]).all()
        learned |= {method for _, method in of_every_task[of_every_task].index}
    # `icicle` is another name of `icicle_code`.
    assert set(Catalogue.installed().recipes) - learned <= {"icicle"}
