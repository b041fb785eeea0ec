"""What the page says of how a row was made, and the spec that it gives to make it again."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from cil_bench.report.confusion_counts import summed_confusion
from cil_bench.report.folder_rows import FolderRows
from cil_bench.report.row_details import row_details
from cil_bench.report.stored_specs import swept_values
from cil_bench.store.folder import OutputFolder
from support.studies import INLINE, ROOT, TRIPWIRES, Study, cli

STORED = ROOT / "leaderboard" / "results"


def source_of(path):
    folder = OutputFolder(path)
    return FolderRows(folder, manifest := folder.manifest(), manifest.rows)


def lines_of(out):
    page = (out / "leaderboard" / "index.html").read_text()
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])["lines"]


@pytest.fixture(scope="module")
def swept(tmp_path_factory, pictures, sandbox):
    searching = {"use": "lwf", "label": "it's 1e3", "search": {"logit_distillation.weight": [0.5, 3]}}
    own = {"use": "ncm", "label": "own", "parts": {"fault": {"kind": "none"}}}
    study = Study(tmp_path_factory.mktemp("swept") / "study", pictures)
    values = {"matrix": {"scenario.tasks": [2, 3]}, "scenario": {"order": "random"}, "train": {"epochs": 1}}
    study.write(methods=[searching, own], seeds=[0, 1], search={"refit": True}, plugins=[TRIPWIRES], **values).run()
    return study


@pytest.mark.parametrize("method", ["it's 1e3", "own"])
def test_the_pages_spec_and_command_give_the_same_trials_and_numbers(swept, tmp_path, monkeypatch, method):
    line = next(line for line in lines_of(swept.out) if (line["method"], line["contest"]) == (method, 2))
    (rerun,) = line["reruns"]
    assert ("plugins.zip" in rerun["caution"]) if method == "own" else not rerun["caution"]
    monkeypatch.chdir(tmp_path)
    (tmp_path / rerun["file"]).write_text(rerun["spec"])
    cli(*rerun["command"].split()[1:], *INLINE, "--set", "figures=false")
    (again,) = map(pd.read_csv, tmp_path.glob("runs/*/results.csv"))
    first = swept.table().query("setting == 'tiny scenario.tasks=3' and method == @method")
    columns = ["method", "seed", "key", "final_acc", "forgetting", "tuning"]
    assert again[columns].values.tolist() == first[columns].values.tolist()
    assert [seed["key"] for seed in line["seeds"]] == again.key.tolist()


def test_a_row_tells_its_search_and_what_that_changed_in_the_recipe(swept):
    details = row_details([source_of(swept.out)])["tiny scenario.tasks=2", "it's 1e3"]
    search = swept.table("search").query("setting == 'tiny scenario.tasks=2'")
    assert [(t.score, t.is_chosen) for t in details.search] == list(
        zip(search.validation_score, search.chosen, strict=True)
    )
    chosen = json.loads(search.params[search.chosen].item())["logit_distillation.weight"]
    assert float(details.settings["logit_distillation.weight"]) == chosen
    # The study states a schedule, which takes the place of the paper's.
    assert {key for key in details.recipe_settings if not key.startswith("train.")} == {"logit_distillation.weight"}
    assert (details.recipe_settings["train.epochs"], details.recipe_settings["train.optimizer"]) == ("250", "sgd")


def test_losses_and_confusions_cover_all_seeds(swept):
    records = {row.seed: record for row, record in source_of(swept.out).finished(source_of(swept.out).rows[:2])}
    losses = swept.table("losses").query("setting == 'tiny scenario.tasks=2' and method != 'own'")
    assert losses.set_index(["seed", "task", "epoch", "loss"]).value.to_dict() == pytest.approx(
        {
            (seed, task, 1, name): value
            for seed, record in records.items()
            for task, step in enumerate(record.steps, 1)
            for name, value in step.losses[0].items()
        }
    )
    assert records[0].trial.class_names != records[1].trial.class_names
    found = summed_confusion([source_of(swept.out)], "tiny scenario.tasks=2", "it's 1e3")
    matrix = np.zeros((6, 6))
    for true, predicted, count in found.counts:
        matrix[true, predicted] = count
    right = swept.table("classes").query("setting == 'tiny scenario.tasks=2' and method != 'own'").groupby("class")
    assert matrix.diagonal().tolist() == right.correct_2.sum()[found.classes].tolist()
    assert (matrix.sum(1) == 10).all() and (found.seeds, found.task_ends) == (2, [])


def test_a_changed_recipe_is_overridden_and_a_changed_part_is_named(swept, tmp_path, monkeypatch):
    from cil_bench.spec.catalogue import Catalogue

    out = shutil.copytree(swept.out, tmp_path / "out", ignore=shutil.ignore_patterns("checkpoints"))
    recipe = Catalogue.recipe
    monkeypatch.setattr(Catalogue, "recipe", lambda *both: recipe(*both).model_copy(update={"train": {"lr": 0.5}}))
    name = "tiny scenario.tasks=2", "it's 1e3"
    (rerun,) = row_details([source_of(out)])[name].reruns
    assert yaml.safe_load(rerun.spec)["methods"][0]["train"]["lr"] == 1e-3 and not rerun.caution
    monkeypatch.setattr(Catalogue.installed().parts["logit_distillation"], "version", 99)
    assert "logit_distillation would differ" in row_details([source_of(out)])[name].reruns[0].caution
    (out / "resolved-spec.yaml").write_text("{")
    details = row_details([source_of(out)])[name]
    assert not details.reruns[0].spec and "no spec can be given" in details.reruns[0].caution
    assert details.settings["train.epochs"] == "1"


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_every_stored_row_has_a_spec_that_resolves_as_it_was_run(stored):
    source = source_of(stored)
    for name, details in row_details([source]).items():
        (rerun,) = details.reruns
        parts = source.folder.record(source.rows_of[name][0].key).trial.parts
        # leaderboard/README.md says which studies ran version 1 of these parts.
        changed = ("balanced_phase", "bias_compensation", "mahalanobis")
        if old := [part.name for part in parts if part.name in changed and part.version == "1"]:
            assert rerun.spec and rerun.caution.endswith(f"numbers: {old[0]} would differ."), name
        else:
            assert rerun.spec and not rerun.caution, name
        dataset = yaml.safe_load(details.reruns[0].spec)["dataset"]
        if "root" in dataset:
            assert "${CIL_DATA}" in dataset["root"]
        else:
            assert dataset["name"] in ("mnist", "cifar100", "cub200")
        assert details.recipes


def test_swept_values_are_read_from_a_settings_name():
    setting = 'a train.x=1 dataset=my birds methods.0.label=b c=d train.lr_scale={"backbone": 1}'
    expected = {"dataset": "my birds", "methods.0.label": "b c=d", "train.lr_scale": '{"backbone": 1}'}
    assert swept_values("a train.x=1", setting) == expected and swept_values("a train.x=1", "a train.x=1") == {}
