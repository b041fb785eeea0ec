"""Rows that cannot be compared never share a table, whatever their seeds."""

import json
import shutil

import pandas as pd
import pytest
from PIL import Image

from support.studies import cli

DRAWN = {"scenario": {"tasks": 1, "classes": 2, "order": "random"}}


def merge(study, twin, status, first=None, second=None, seeds=(0, 1), as_released=False):
    for one, seed, values in zip((study, twin), seeds, (first or {}, second or first or {}), strict=True):
        one.write(**{"methods": ["ncm"], "train": {"epochs": 1}, "seeds": [seed]} | values).train()
        if as_released:
            manifest = json.loads((one.out / "study.json").read_text())
            (one.out / "study.json").write_text(
                json.dumps(manifest | {"rows": [r | {"pool": ""} for r in manifest["rows"]]})
            )
    return cli("leaderboard", study.out, twin.out, "--out", study.folder, "--plots", 0, status=status)


def edited(pictures, root, pattern):
    for file in shutil.copytree(pictures, root).glob(pattern):
        Image.open(file).rotate(90).save(file)
    return {"root": str(root)}


@pytest.mark.parametrize("as_released", [False, True])
@pytest.mark.parametrize("pattern", ["train/c/0.png", "test/c/0.png"])
def test_one_other_image_is_a_conflict(study, twin, tmp_path, pictures, pattern, as_released):
    other = {"dataset": edited(pictures, tmp_path / "other", pattern)}
    assert "tiny has different images in" in merge(study, twin, 2, second=other, as_released=as_released)


@pytest.mark.parametrize("as_released", [False, True])
def test_other_classes_are_a_conflict(study, twin, tmp_path, pictures, as_released):
    other = edited(pictures, tmp_path / "other", "nothing")
    for folder in (tmp_path / "other").glob("*/f"):
        folder.rename(folder.with_name("g"))
    assert "classes" in merge(study, twin, 2, second={"dataset": other}, as_released=as_released)


@pytest.mark.parametrize("methods", [["ncm"], ["lwf"]])
def test_other_shares_of_validation_images_are_a_conflict(study, twin, methods):
    other = {"dataset": {"validation": 0.9}, "methods": methods}
    assert "tiny has different shares of validation images" in merge(study, twin, 2, second=other)


@pytest.mark.parametrize("drawn", [DRAWN, {"dataset": {"shots": 2}}], ids=["classes", "shots"])
def test_seeds_that_draw_from_the_same_data_merge_and_from_other_data_do_not(study, twin, tmp_path, pictures, drawn):
    merge(study, twin, 0, drawn)
    assert pd.read_csv(study.folder / "leaderboard" / "leaderboard.csv").seeds.tolist() == [2]
    assert len({one.records().popitem()[1].trial.tasks[0][0].train for one in (study, twin)}) == 2
    pattern = "*/*/0.png" if drawn is DRAWN else "train/*/0.png"
    other = drawn | {"dataset": drawn.get("dataset", {}) | edited(pictures, tmp_path / "other", pattern)}
    assert "tiny has different images" in merge(study, twin, 2, drawn, other)
