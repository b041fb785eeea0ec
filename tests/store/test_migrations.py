"""Folders that the releases of formats 1 to 3 really wrote open whole, and their specs train nothing again.

Each archive holds a spec and the folder that its release wrote, with a note added to every MLflow run. To keep them
small, only some methods' last checkpoints are there, and none of the pictures and pages.
"""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from mlflow import MlflowClient

import cil_bench
from cil_bench.data.sources import open_source
from cil_bench.spec.schema import Dataset
from cil_bench.store.migrations import FORMAT
from cil_bench.store.spec_files import make_plan
from cil_bench.tracking.environment import local_uri
from support.recipes import ICICLE_ON_PROTOPNET
from support.studies import INLINE, cli

NOTE = "mlflow.note.content"
HEADER = "# Written by cil-bench 0.1.0+0123456789, with torch 2.14.1, torchvision 0.29.1, timm 1.0.32.\n"
# These are hashes of a trial's description, or words that a later release chose better.
REWORDED = ["method_id", "backbone", "ours", "cautions"]


@pytest.fixture(params=range(1, FORMAT))
def released(request, tmp_path):
    with tarfile.open(Path(__file__).parent / "released" / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / f"format-{request.param}"


def notes(folder):
    client = MlflowClient(local_uri(folder))
    runs = client.search_runs([client.get_experiment_by_name(folder.name).experiment_id])
    texts = [run.data.tags.get(NOTE, "") for run in runs]
    return sorted(text for text in texts if text and "[The study's ranking]" not in text)


def test_every_result_opens_and_nothing_is_written(released):
    files = {file: file.read_bytes() for file in released.rglob("*") if file.is_file()}
    found = cil_bench.load(released)
    for name in ("results", "accuracy"):
        stored = pd.read_csv(released / f"{name}.csv").dropna(axis=1, how="all")
        kept = stored.columns.difference(REWORDED)
        pd.testing.assert_frame_equal(getattr(found, name)[kept], stored[kept], check_dtype=False)
    assert found.is_complete and found.results.stored_images.notna().all()
    assert files == {file: file.read_bytes() for file in released.rglob("*") if file.is_file()}


def test_old_checkpoints_predict_what_they_scored(released):
    found = cil_bench.load(released)
    results, classes = found.results, found.classes
    digits = open_source(Dataset(name="digits"), {})
    kept = results[[(released / "checkpoints" / "trials" / key).exists() for key in results.key]]
    assert len(kept) >= 2
    for method in kept.method:
        model = cil_bench.load_model(released, method=method)
        scored = classes[classes.method == method]
        for name, correct in zip(scored["class"], scored.correct_2, strict=True):
            # Another CPU may tip one image over a boundary.
            assert abs(model.predict(digits.load(name, "test")).count(name) - correct) <= 1


def test_its_spec_trains_only_what_a_fix_has_changed_and_mlflow_keeps_its_notes(released, trained):
    before, noted = pd.read_csv(released / "results.csv"), notes(released)
    spec = released / "resolved-spec.yaml"
    # Formats 1 and 2 wrote no such file, so their users add the line that the changelog gives.
    arguments = [spec] if spec.exists() else [released.with_suffix(".yaml"), "--set", "dataset.hold_out=true"]
    if released.name == "format-1":
        icicle = before.method.tolist().index("icicle")
        for key, value in (ICICLE_ON_PROTOPNET | {"label": "icicle"}).items():
            arguments += ["--set", f"methods.{icicle}.{key}={json.dumps(value)}"]
        arguments += ["--set", f"methods.{icicle}.train.lr_scale.backbone=0.1"]
        icarl = before.method.tolist().index("icarl")
        arguments += ["--set", f"methods.{icarl}.parts.cross_entropy.form=softmax"]
    if released.name == "format-2":
        arguments += ["--set", "options.random_ridge.precision=float64"]
    cli("run", *arguments, "--out", released, "--executor", "inline", "--set", "figures=false")
    after = pd.read_csv(released / "results.csv")
    # Each has two tasks, of one epoch in format 1 and of ten in format 3. PODNet's second ends on two balanced ones.
    changed, epochs = {
        "format-1": (["icicle"], 2),
        "format-2": ([], 0),
        "format-3": (["er_ace", "podnet"], 2 * 10 * 2 + 2),
    }[released.name]
    assert before.method[before.key != after.key].tolist() == changed
    assert len(trained) == epochs
    if changed:
        assert pd.read_csv(released / "earlier.csv").key.tolist() == before.key[before.method.isin(changed)].tolist()
    assert (released / "earlier.csv").exists() == bool(changed)
    assert len(noted) > len(before) and notes(released) == noted
    trained.clear()
    cli("run", spec, "--out", released, *INLINE)
    assert not trained and pd.read_csv(released / "results.csv").key.tolist() == after.key.tolist()


@pytest.mark.parametrize("released", [3], indirect=True)
def test_an_old_memory_of_pixels_takes_an_appended_task(released, trained):
    spec = yaml.safe_load((released / "resolved-spec.yaml").read_text())
    derpp = [method for method in spec["methods"] if isinstance(method, dict) and method["use"] == "derpp"]
    changes = [f"methods={json.dumps(derpp)}", "scenario.tasks=3", "scenario.classes=6"]
    cli("run", released / "resolved-spec.yaml", "--out", released, *(f"--set={each}" for each in changes), *INLINE)
    (row,) = cil_bench.load(released).results.itertuples()
    assert set(trained) == {3} and (row.status, row.stored_images) == ("finished", 8)
    checkpoint = torch.load(released / "checkpoints" / "trials" / row.key / "task-0003.pt")
    memory = checkpoint["learner"]["memory"]["_extra_state"]
    is_old = memory["labels"] < 4
    assert (memory["ids"] == -1).equal(is_old) and 0 < len(memory["pixels"]) == is_old.sum() < 8


@pytest.mark.parametrize("released", [3], indirect=True)
def test_an_old_folder_merges_with_one_that_repeats_it(released, tmp_path):
    only = ["--set", "methods=[{use: replay, search: false}]"]
    cli("run", released / "resolved-spec.yaml", "--out", tmp_path / "again", *only, *INLINE)
    old, new = (cil_bench.load(folder).results.set_index("method") for folder in (released, tmp_path / "again"))
    assert old.key["replay"] != new.key["replay"] and old.stored_images["replay"] == new.stored_images["replay"] == 8
    cli("leaderboard", released, tmp_path / "again", "--out", tmp_path / "both", "--plots", 0)


def old_settings(tmp_path, *overrides, **values):
    values = {"name": "old", "dataset": {"name": "cifar100"}, "scenario": {"tasks": 2}} | values
    (tmp_path / "resolved-spec.yaml").write_text(HEADER + yaml.safe_dump(values))
    return make_plan(tmp_path / "resolved-spec.yaml", overrides).settings


def test_an_old_resolved_spec_keeps_the_defaults_that_it_ran_with(tmp_path):
    vit = "vit_base_patch16_224.augreg_in21k"
    methods = [{"use": "ranpac"}, {"use": "adagauss"}, {"use": "l2p", "backbone": {"name": "vit_tiny_patch16_224"}}]
    values = {"backbone": {"name": vit}, "train": {"optimizer": "adam"}, "resources": {"gpus": 2}}
    (setting,) = old_settings(tmp_path, methods=methods, options={"rehearsal": {"total": 5}}, **values)
    ranpac, adagauss, l2p = setting.methods
    assert (setting.streams[0].image_size, ranpac.backbone.pool, setting.holds_out(ranpac)) == (32, "mean", True)
    assert (ranpac.parts["random_ridge"].width, ranpac.parts["random_ridge"].precision) == (4096, "float64")
    assert (adagauss.train.epochs, adagauss.train.optimizer, adagauss.train.lr) == (10, "adam", 0.1)
    assert (l2p.backbone.pretrained, l2p.head.initial_weights) == (False, "uniform")


def test_what_is_set_over_an_old_resolved_spec_wins(tmp_path):
    overrides = "train.epochs=3", "backbone.name=resnet18.a1_in1k", "options.random_ridge.width=50"
    (method,) = old_settings(tmp_path, *overrides, methods=[{"use": "ranpac"}])[0].methods
    assert (method.train.epochs, method.backbone.pretrained, method.parts["random_ridge"].width) == (3, True, 50)


def test_an_old_prototype_head_keeps_the_rate_of_its_backbone(tmp_path):
    methods = [{"use": "icicle"}, {"use": "patch_tune", "train": {"lr_scale": {"backbone": 0.3}}}, {"use": "lwf"}]
    (setting,) = old_settings(tmp_path, methods=methods)
    assert [method.train.lr_scale.get("backbone") for method in setting.methods] == [0.1, 0.3, None]


def test_an_old_spec_of_icicle_keeps_our_variation_and_its_labels(tmp_path):
    (setting,) = old_settings(tmp_path, methods=[{"use": "icicle"}, {"use": ["icicle", "sdc"]}])
    assert [(method.label, method.ours) for method in setting.methods] == [("icicle", True), ("icicle+sdc", True)]
    assert all(method.head.layer_norm for method in setting.methods)


def test_what_is_set_over_an_old_spec_means_todays_icicle(tmp_path):
    (setting,) = old_settings(tmp_path, "methods=[icicle, icicle_plus]", methods=[{"use": "lwf"}])
    assert [(method.label, method.ours) for method in setting.methods] == [("icicle", False), ("icicle_plus", True)]
    today = setting.methods[1]
    assert (today.head.name, today.parts["interpretability_regulariser"].target) == ("protopnet_plus", "features")


@pytest.mark.parametrize(
    ("entry", "compensates"),
    [
        ({"use": "icicle"}, True),
        ({"use": "icicle", "without": ["bias_compensation"]}, False),
        ({"use": ["icicle", "pass"]}, False),
        ({"use": ["icicle", "pass"], "without": ["rotations", "gaussian_replay"]}, True),
        ({"use": "icicle", "head": {"name": "patch_bank"}, "without": ["prototype_initialisation"]}, True),
    ],
    ids=str,
)
def test_an_old_entry_of_icicle_keeps_the_papers_parts(tmp_path, entry, compensates):
    ((method,),) = [setting.methods for setting in old_settings(tmp_path, methods=[entry])]
    regulariser = method.parts["interpretability_regulariser"]
    assert (regulariser.weight, regulariser.target) == (0.01, "similarities")
    assert ("bias_compensation" in method.parts) == compensates
    assert "head" in entry or method.parts["prototype_initialisation"].start == "proximity"


def test_an_old_sweep_of_icicles_compensation_keeps_that_part(tmp_path):
    matrix = {"options.bias_compensation.apply": [True, False]}
    settings = old_settings(tmp_path, methods=[{"use": "icicle"}], matrix=matrix)
    assert [setting.methods[0].parts["bias_compensation"].apply for setting in settings] == [True, False]


@pytest.mark.parametrize("released", [1], indirect=True)
def test_the_old_and_the_new_icicle_never_share_a_row(released, study):
    study.write(methods=["icicle"], scenario={"tasks": 1}).train()
    output = cli("leaderboard", released, study.out, "--out", study.folder / "both", status=2)
    assert "icicle has two meanings" in output


@pytest.mark.parametrize("released", [1], indirect=True)
def test_an_old_row_of_icicle_has_our_variations_name_in_a_paper(released):
    cli("leaderboard", released, "--plots", 0)
    assert "ICICLE+" in (released / "leaderboard" / "table.tex").read_text()


def test_an_old_matrix_keeps_its_settings(tmp_path):
    matrix = {"train.optimizer": ["adam", "sgd"], "backbone": ["resnet8", "vit_base_patch16_224.augreg_in21k"]}
    settings = old_settings(
        tmp_path, methods=[{"use": "finetune"}], train={"optimizer": "sgd", "lr": 0.2}, matrix=matrix
    )
    assert settings[0].name == "old backbone=resnet8 train.optimizer=adam"
    assert {(setting.methods[0].train.lr, setting.methods[0].backbone.pool) for setting in settings} == {(0.2, "mean")}


def test_an_old_tuned_spec_keeps_its_defaults_in_its_folder_alone(tmp_path):
    text = "dataset: digits\nscenario: {tasks: 2}\ntrain: {optimizer: sgd}\nmethods: [lwf]"
    (tmp_path / "tuned-2.yaml").write_text(text)
    assert make_plan(tmp_path / "tuned-2.yaml").settings[0].methods[0].train.lr == 0.1
    (tmp_path / "study.json").touch()
    train = make_plan(tmp_path / "tuned-2.yaml").settings[0].methods[0].train
    assert (train.epochs, train.lr) == (10, 1e-3)


def test_a_migrated_spec_that_is_written_again_can_still_be_overridden(tmp_path):
    old_settings(tmp_path, methods=[{"use": "lwf"}, {"use": "ewc"}], backbone={"name": "resnet18"})
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(make_plan(tmp_path / "resolved-spec.yaml").document.values))
    overrides = ["train.optimizer=sgd", "train.lr=0.02", "train.epochs=3", "backbone.name=resnet18.a1_in1k"]
    for method in make_plan(tmp_path / "again.yaml", overrides).settings[0].methods:
        assert (method.train.lr, method.train.epochs, method.backbone.pretrained) == (0.02, 3, True)
