"""Domain and blurry streams from a spec: their labels, their memories, and the metrics that they have."""

import shutil
from collections import Counter
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import cil_bench
from cil_bench.data.trial_stream import stream_of
from cil_bench.spec.catalogue import Catalogue
from cil_bench.worker.task_runner import TaskRunner
from support.learners import final_learner, learn_task, new_learner
from support.recipes import RECIPES, entry
from support.studies import cli, write_images

DOMAINS = {"kind": "domain", "domains": ["sketch", "photo", "2020"], "tasks": None}


@pytest.fixture(scope="module")
def domains(tmp_path_factory):
    """Three domains of two classes. Each has patterns of its own."""
    root = tmp_path_factory.mktemp("domains")
    source = write_images(root / "source")
    for domain, names in zip(DOMAINS["domains"], ["ab", "cd", "ef"], strict=True):
        for split in ("train", "test"):
            for name, shared in zip(names, ["cat", "dog"], strict=True):
                shutil.copytree(source / split / name, root / domain / split / shared)
    return root


def run_with_mlflow(study, empty_store):
    (study.out / "trials").mkdir(parents=True)
    shutil.copy(empty_store, study.out)
    cli("run", study.spec, "--out", study.out, "--executor", "inline")


def test_the_kth_class_of_every_task_has_the_label_k(study, pictures):
    (trial,) = study.write(scenario={"kind": "domain"}, dataset={"validation": 0}).trials()
    stream = stream_of(trial)
    assert stream.class_names == ["a | c | e", "b | d | f"]
    for task, names in enumerate(["ab", "cd", "ef"]):
        for split, count in (("train", 8), ("test", 5)):
            found = stream.images(task, split)
            files = [pictures / split / name / f"{number}.png" for name in names for number in range(count)]
            assert np.array_equal(
                found.pixels(torch.arange(len(found))), np.stack([Image.open(file) for file in files])
            )
            assert found.labels.tolist() == [0] * count + [1] * count


def test_folders_of_domains_give_a_table_a_model_and_runs_in_mlflow(study, domains, empty_store):
    study.write(dataset={"root": str(domains)}, scenario=DOMAINS, train={"epochs": 6}, methods=["ewc"])
    run_with_mlflow(study, empty_store)
    (row,) = study.table().itertuples()
    network = final_learner(study, row.key).network
    accuracies = []
    for domain in DOMAINS["domains"]:
        for label, name in enumerate(["cat", "dog"]):
            pixels = np.stack([Image.open(file) for file in (domains / domain / "test" / name).iterdir()])
            predicted = network(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255).logits.argmax(1)
            accuracies.append((predicted == label).double().mean().item())
    assert row.final_acc == pytest.approx(fmean(accuracies)) and row.split == "3×2, domain-incremental"
    assert study.table("accuracy").query("step == 3").acc.tolist() == pytest.approx(
        np.reshape(accuracies, (3, 2)).mean(1)
    )
    assert pd.isna([row.final_acc_task_aware, row.avg_inc_acc_task_aware, row.iou, row.anytime_acc]).all()
    assert pd.notna([row.forgetting, row.backward_transfer]).all()
    assert "Task-aware" not in (study.out / "leaderboard" / "leaderboard.md").read_text()
    assert list(cil_bench.load_model(study.out).classes) == ["cat", "dog"]
    (run,) = [run for run in study.runs()[1] if run.data.tags.get("kind") == "trial"]
    assert run.data.metrics["final_acc"] == pytest.approx(row.final_acc) and "acc_task_aware" not in run.data.metrics


def test_a_blurry_online_study_is_reported_with_the_metrics_that_it_has(study, empty_store):
    scenario = {"kind": "blurry", "disjoint": 0, "blur": 0.9}
    train = {"online": True, "epochs": None, "batch_size": 2}
    methods = ["replay", {"use": "gdumb", "train": {"epochs": 1}}]
    study.write(scenario=scenario, train=train, evaluate_every=5, methods=methods, seeds=[0, 1], figures=True)
    run_with_mlflow(study, empty_store)
    assert any(not task for record in study.records().values() for task in record.trial.tasks)
    results = study.table().set_index(["method", "seed"])
    curves = study.table("anytime")
    assert results.anytime_acc.dropna().to_dict() == pytest.approx(
        curves.groupby(["method", "seed"]).acc.mean().to_dict()
    )
    assert set(curves.method) == {"replay"} and results.forgetting.notna().all()
    assert results[["final_acc_task_aware", "backward_transfer"]].isna().all(axis=None)
    page = (study.out / "leaderboard" / "leaderboard.md").read_text()
    assert "Anytime" in page and "3 blurry tasks with 6 classes in all, disjoint 0, blur 0.9, online" in page
    client, runs = study.runs()
    (run,) = [run for run in runs if run.info.run_name == "replay, seed 0"]
    logged = {point.step: point.value for point in client.get_metric_history(run.info.run_id, "acc_by_images")}
    assert logged == pytest.approx(curves.query("seed == 0").set_index("images").acc.to_dict())


@pytest.mark.parametrize("method", ["replay", "gem", "agem", "gdumb"])
def test_every_domain_keeps_an_equal_share_of_the_memory(study, method):
    (trial,) = study.write(scenario={"kind": "domain"}, methods=[{"use": method, "memory": {"total": 12}}]).trials()
    runner = TaskRunner(trial, Catalogue.installed(), torch.device("cpu"))
    state = None
    for task in range(3):
        training = runner.open_task(runner.learner_for_task(state, task), task)
        training.begin()
        training.end()
        state = runner.state_of(training.learner)
        # An id tells the file, and so the class of the data set.
        by_class = Counter((state["memory"]["_extra_state"]["ids"] // 2**33).tolist())
        assert by_class == dict.fromkeys(range(2 * task + 2), 6 // (task + 1))


def test_a_penalty_holds_the_head_that_all_domains_share(study):
    learner = new_learner(study, "ewc", scenario={"kind": "domain"})
    learn_task(learner)
    shapes = [tuple(each.shape) for each in learner.parts["fisher_penalty"].importances]
    assert shapes[-2:] == [(2, 64), (2,)]


def takes_returning_classes(recipe):
    catalogue = Catalogue.installed()
    own = catalogue.recipe(recipe)
    components = [catalogue.heads[own.head.get("name", "linear")], *(catalogue.parts[name] for name in own.parts)]
    return not any(component.needs_disjoint_tasks for component in components)


@pytest.mark.parametrize("recipe", list(filter(takes_returning_classes, RECIPES)))
def test_every_recipe_that_takes_returning_classes_resumes_on_both_kinds_of_stream(study, twin, recipe):
    # The usual entries of the other recipes have memories that are too small for three domains.
    method = entry(recipe) if "backbone" in entry(recipe) else recipe
    spec = {"methods": [method], "matrix": {"scenario.kind": ["domain", "blurry"]}, "train": {"batch_size": 16}}
    spec["memory"] = {"per_class": 3}
    twin.write(**spec).train()
    study.write(**spec, checkpoints={"every_seconds": 0}).train(until=(2, 0)).train()
    for key in (file.name for file in (twin.out / "trials").iterdir()):
        resumed, whole = (pd.read_json(each.out / "trials" / key, typ="series").steps for each in (study, twin))
        assert [(step["tasks"], step["losses"]) for step in resumed] == [
            (step["tasks"], step["losses"]) for step in whole
        ]
