"""The tutorial as it is printed, the Python API, and the wheel."""

import os
import re
import runpy
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import pytest
import torch
import yaml

import cil_bench
from cil_bench.store.folder import OutputFolder
from support.learners import learn_task, new_learner, open_task
from support.studies import INLINE, ROOT, cli

PAGES = ("extending.md", "parts.md")
QUIET = {"executor": "inline", "tracking_uri": "none"}


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Each code block that starts with a file's name, as that file."""
    folder = tmp_path_factory.mktemp("tutorial")
    pages = "".join((ROOT / "docs" / page).read_text() for page in PAGES)
    for name, code in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", pages, re.S):
        (folder / name).write_text(code)
    return folder


def test_the_tutorial_passes_check_and_runs(tutorial):
    assert len([line for line in (tutorial / "mas.py").read_text().splitlines() if line]) <= 36
    assert cli("check", tutorial / "mas.yaml").count(": passed") == 3
    cli(
        "run",
        tutorial / "mas.yaml",
        "--out",
        tutorial / "out",
        *INLINE,
        "--set",
        "train.epochs=1",
        "--set",
        "figures=no",
    )
    assert cil_bench.load(tutorial / "out").results.status.tolist() == ["finished"] * 3


def test_the_examples_of_what_parts_can_do_pass_check(tutorial):
    assert cli("check", tutorial / "examples.yaml") == "prompts: passed\nthe others: passed\naveraged: passed\n"


def test_the_tutorials_penalty_is_the_papers(study, tutorial):
    method = {"use": "finetune", "parts": {"mas": {"weight": 3}}}
    learner = new_learner(study, method, plugins=[str(tutorial / "mas.py")])
    ctx = learn_task(learner)
    weight, bias = (learner.network.encoder.model.get_parameter(f"bn1.{name}") for name in ("weight", "bias"))
    images = torch.cat([step.batch.images for step in ctx.steps(ctx.train)])
    slopes = [torch.autograd.grad(learner.network(image[None]).logits.square().sum(), bias)[0] for image in images]
    ctx = open_task(learner)
    bias.data += 0.1
    loss = learner.parts["mas"].losses(next(ctx.steps(ctx.train)))["mas"]
    assert loss.item() == pytest.approx(3 * 0.1**2 * torch.stack(slopes).abs().mean(0).sum().item(), rel=1e-3)
    assert weight.grad is None


def test_a_users_head_and_data_set_combine_with_ours(tutorial):
    results = cil_bench.run(tutorial / "mine.yaml", tutorial / "mine", overrides={"figures": False}, **QUIET).results
    assert (results["head"][0], results.dataset[0]) == ("max_pooled", "stripes") and results.final_acc[0] > 0.5


def test_the_manuals_metric_is_the_confusion_matrixs_share_of_old_images_taken_for_new(tutorial):
    found = cil_bench.run(tutorial / "bias.yaml", tutorial / "bias-out", overrides={"figures": False}, **QUIET)
    for row in found.results.itertuples():
        confusion = OutputFolder(found.folder).record(row.key).steps[-1].confusion
        of_old = [(predicted >= 2, count) for true, predicted, count in confusion if true < 2]
        assert row.recency_bias == pytest.approx(np.average([new for new, _ in of_old], weights=[n for _, n in of_old]))
    assert found.metrics.query("name == 'recency_bias'").step.tolist() == [2, 2]


def test_the_manuals_own_loop_learns_and_gets_a_row_for_each_seed(tutorial, monkeypatch):
    monkeypatch.chdir(tutorial)
    quick = partial(cil_bench.tasks, tracking_uri="none", overrides={"figures": False})
    monkeypatch.setattr(cil_bench, "tasks", quick)
    runpy.run_path("loop.py")
    found = cil_bench.load("runs/loop")
    assert found.results.query("trained_outside").seed.tolist() == [0, 1]
    assert found.accuracy.query("step == 1").acc.min() > 0.8


def test_the_api_takes_a_mapping_and_returns_the_tables(study):
    spec = study.defaults | {"methods": ["finetune", {"use": "ncm", "label": "=1"}], "seeds": range(2)}
    found = cil_bench.run(spec, study.out, overrides={"train.lr": np.float64(1e-3)}, **QUIET)
    assert found.is_complete and found.results.final_acc.tolist() == pytest.approx(study.table().final_acc.tolist())
    assert sorted(found.leaderboard.method) == ["=1", "finetune"] and len(found.accuracy) == 4 * 6
    with pytest.raises(cil_bench.InputError, match="Did you mean 'epochs'"):
        cil_bench.run(spec, study.out, overrides={"train.epoch": 1}, **QUIET)


def test_an_edited_plugin_runs_its_new_code_in_the_same_process(study, tutorial):
    file, losses = study.folder / "edited.py", []
    study.write(methods=[{"use": "finetune", "parts": {"mas": {}}}], plugins=[str(file)])
    for factor in (0, 1):
        file.write_text((tutorial / "mas.py").read_text().replace("self.options.weight", str(factor)))
        cil_bench.run(study.spec, study.out, **QUIET)
        losses.append(study.numbers()["finetune", 0][-1][1][-1]["mas"])
    assert losses[0] == 0 < losses[1]


def test_the_wheel_has_specs_and_published_figures_and_takes_entry_points(tmp_path, tutorial):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    (site / "their_mas.py").write_text((tutorial / "mas.py").read_text())
    (metadata := site / "theirs-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[cil_bench.plugins]\ntheirs = their_mas:plugin\n")
    spec = {"extends": "icicle/cub-4", "methods": [{"use": "lwf", "parts": {"mas": {}}}]}
    (tmp_path / "own.yaml").write_text(yaml.safe_dump(spec))
    script = (
        "import cil_bench.cli as cli, cil_leaderboard.tables.published as papers\n"
        "print(cli.__file__, papers.__file__)\n"
        "print(papers.published_values('cars', '4×49', 224, 'resnet34 (pretrained)').source.iloc[0])\n"
        "for words in (['init'], ['validate', 'own.yaml']): cli.app(words, standalone_mode=False)"
    )
    environment = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{os.environ['PYTHONPATH']}"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.count(str(site)) == 2 and "Table 8" in done.stdout and ", mas" in done.stdout, done.stderr
