"""What a folder keeps: another study's tables, its searches, and all that it takes to repeat it."""

import json
import shutil
from importlib.metadata import version

import pandas as pd
import pytest
import torch
import yaml

from cil_bench.networks.encoder import Encoder
from cil_bench.schedule.search import sampling
from cil_bench.spec.schema import Backbone
from cil_bench.store.checkpoints import load_checkpoint
from cil_bench.store.storage import Storage
from support.studies import INLINE, cli, write_images

SEARCH = {"methods": [{"use": "lwf", "search": {"logit_distillation.weight": [1, 9]}}, "ncm"]}


def as_released(out):
    manifest = json.loads((out / "study.json").read_text())
    kept = {key: value for key, value in manifest.items() if key not in ("places", "proposals")}
    (out / "study.json").write_text(json.dumps(kept | {"format": 2}))


def test_a_tuned_spec_has_a_folder_of_its_own_and_says_what_it_was_tuned_on(study, tmp_path, pictures, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("run", study.write(**SEARCH).spec, *INLINE)
    before = {file: file.read_bytes() for file in tmp_path.glob("runs/tiny/**/*.csv")}
    cli("run", "runs/tiny/tuned.yaml", "--set", f"dataset.root={write_images(tmp_path / 'other', 'uvwxyz')}", *INLINE)
    assert before == {file: file.read_bytes() for file in before}
    tuned = f"2 trials on the whole stream of {pictures.name}, in the study tiny"
    assert pd.read_csv("runs/tiny-tuned/results.csv").tuning.tolist() == [tuned, "not tuned"]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_study_on_other_data_is_refused_the_default_folder_and_sets_aside_the_tables_of_a_named_one(
    study, tmp_path, pictures, monkeypatch, is_old
):
    def tables(folder):
        files = [*folder.glob("*.csv"), *folder.glob("leaderboard/*"), folder / "tuned.yaml"]
        return {file.name: file.read_bytes() for file in files}

    monkeypatch.chdir(tmp_path)
    study.out = tmp_path / "runs" / "tiny"
    study.write(**SEARCH).run()
    before = tables(study.out)
    if is_old:
        as_released(study.out)
    study.write(dataset={"root": str(write_images(tmp_path / "other", "fedcba"))})
    assert "a study of this name on other data" in cli("run", study.spec, *INLINE, status=2)
    assert tables(study.out) == before
    aside = study.out / "earlier" / "1-tiny"
    assert str(aside) in study.run() and tables(aside) == before
    cli("leaderboard", aside, "--plots", 0)
    assert tables(aside) == before and study.table("search").current.tolist() == [False, False]


@pytest.mark.parametrize("is_old", [False, True])
def test_data_that_has_moved_is_the_same_studys(study, tmp_path, pictures, monkeypatch, is_old):
    monkeypatch.chdir(tmp_path)
    cli("run", study.spec, *INLINE)
    if is_old:
        as_released(tmp_path / "runs" / "tiny")
    study.write(dataset={"root": str(shutil.copytree(pictures, tmp_path / "moved")), "image_size": 12})
    assert "other data" not in cli("run", study.spec, *INLINE)


def test_a_finished_search_is_replayed_though_optuna_would_propose_otherwise(study, trained, monkeypatch):
    space = {"logit_distillation.weight": {"loguniform": [0.01, 100]}}
    search = {"algorithm": "optuna", "trials": 6}
    spec = {"methods": [{"use": "lwf", "search": space}], "scenario": {"tasks": 2}, "train": {"epochs": 1}}
    study.write(**spec, search=search).run()
    candidates, upgraded = study.table("search"), (0.5 + n for n in range(99))
    monkeypatch.setattr(sampling, "_ask_optuna", lambda *_: {"logit_distillation.weight": next(upgraded)})
    for change in (lambda out: None, as_released, lambda out: None):
        change(study.out)
        trained.clear()
        study.run()
        pd.testing.assert_frame_equal(study.table("search"), candidates)
        assert not trained
    study.write(**spec, search=search | {"trials": 7}).run()
    assert study.table("search").params.tolist() == [*candidates.params, '{"logit_distillation.weight": 0.5}']


def test_the_resolved_spec_repeats_the_study_from_anywhere(study, twin, tmp_path, pictures, monkeypatch):
    shutil.copytree(pictures, study.folder / "images")
    torch.save(Encoder(Backbone(name="resnet8"), 8).model.state_dict(), study.folder / "weights.pt")
    del study.defaults["train"]["precision"]
    methods = ["ncm", {"use": "ncm", "label": "warm", "backbone": {"weights": "weights.pt"}}]
    study.write(dataset={"root": "${PLACE}"}, methods=methods, matrix={"scenario.tasks": [1, 2]})
    (tmp_path / "top.yaml").write_text("extends: study/spec.yaml\nseeds: [4]")
    monkeypatch.setenv("PLACE", "images")
    cli("run", tmp_path / "top.yaml", "--out", study.out, "--set", "train.epochs=1", *INLINE)
    monkeypatch.delenv("PLACE")
    study.spec.unlink()
    resolved = shutil.copy(study.out / "resolved-spec.yaml", twin.spec).read_text()
    twin.run()
    assert twin.table().key.tolist() == study.table().key.tolist() and len(study.table()) == 4
    assert yaml.safe_load(resolved)["train"]["precision"] == study.table().precision[0]
    for library in ("torch", "timm"):
        assert all(f"{library} {version(library)}" in text for text in (resolved, *study.table().libraries))
    assert study.table().code_version[0].startswith(version("cil-bench")) and "cil-bench " in resolved


def test_weights_that_a_task_leaves_alone_are_stored_once(study):
    study.write(methods=[{"use": "freeze", "head": "protopnet"}], backbone={"name": "resnet20"}).train()
    first, second, third = sorted(study.out.rglob("task-*.pt"))
    assert second.stat().st_size + third.stat().st_size < first.stat().st_size / 5
    storage = Storage(str(study.out / "checkpoints"), "")
    before, after = (load_checkpoint(storage, f"trials/{f.parent.name}/{f.name}") for f in (first, third))
    assert after["learner"]["network"].keys() > before["learner"]["network"].keys()
    for name in filter(lambda name: name.startswith("encoder"), before["learner"]["network"]):
        assert torch.equal(after["learner"]["network"][name], before["learner"]["network"][name])
    first.write_bytes(b"")
    assert load_checkpoint(storage, f"trials/{third.parent.name}/{third.name}") is None
