"""Time is not measured here. A clock that counts the images in each pass shows that none are left out."""

import json
import re
from types import SimpleNamespace

import pytest
import torch

from cil_bench.base import files
from cil_bench.commands.estimate import meters, short_run
from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from support.recipes import entries, entry
from support.studies import TRIPWIRES, Study, cli, write_images

FIVE_TASKS = {"scenario": {"tasks": 5}, "train": {"epochs": 14}}


@pytest.fixture(scope="module")
def ten_classes(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("ten"), "abcdefghij", train=16, test=8)


@pytest.fixture
def passes(monkeypatch):
    """An image takes a second in the backbone, or three with gradients, and two in frozen stages. All else is free."""
    clock, body, trunk = SimpleNamespace(now=0), Encoder.later_stages, Encoder.trunk

    def counting(self, features):
        clock.now += len(features) * (3 if torch.is_grad_enabled() else 1)
        return body(self, features)

    def counting_frozen_stages(self, images):
        clock.now += 2 * len(images) * self.has_trunk
        return trunk(self, images)

    monkeypatch.setattr(Encoder, "later_stages", counting)
    monkeypatch.setattr(Encoder, "trunk", counting_frozen_stages)
    monkeypatch.setattr(meters, "perf_counter", lambda: clock.now)
    return clock


def estimate_of(study, *arguments, status=0):
    output = cli("estimate", study.spec, "--json", "--executor", "inline", *arguments, status=status)
    return json.loads(output[output.index("{\n") :])


def stored_bytes(study):
    return sum(file.stat().st_size for file in (study.out / "checkpoints").rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "spec",
    [
        {"methods": ["finetune", "icarl"], "seeds": [0, 1]},
        {"methods": [{"use": "icicle_plus", "search": {"train.epochs": [3, 9]}}]},
        {"methods": ["joint", "der"], "train": {"epochs": 3}},
        {"methods": [entry("l2p")], "train": {"epochs": 1}},
        {"methods": [entry("l2p")], "train": {"epochs": 4}},
        {"methods": [entry("ease")], "train": {"epochs": 2}},
        {"methods": ["ncm", "ridge"], "backbone": {"weights": "weights.pt"}, "seeds": [0, 1]},
        {
            "methods": [{"use": "finetune", "search": {"train.lr": [0.01, 0.02]}}],
            "backbone": {"weights": "weights.pt", "frozen": ["conv1", "bn1", "layer1"]},
            "train": {"epochs": 3},
        },
    ],
    ids=[
        "a shared first task",
        "a search",
        "growing tasks",
        "fresh queries",
        "cached queries",
        "kept passes",
        "stored features",
        "frozen stages",
    ],
)
def test_the_estimate_counts_the_passes_and_the_disk_of_the_real_study(tmp_path, ten_classes, passes, spec):
    study = Study(tmp_path / "study", ten_classes).write(**FIVE_TASKS | spec)
    torch.save(Encoder(Backbone(name="resnet8"), 8).model.state_dict(), study.folder / "weights.pt")
    found, passes.now = estimate_of(study), 0
    assert not study.out.exists()
    study.train()
    assert found["seconds"] == pytest.approx(passes.now, rel=0.1)
    assert sum(method["disk_bytes"] for method in found["methods"]) == pytest.approx(
        stored_bytes(study), abs=6e5, rel=0.1
    )
    assert estimate_of(study, "--out", study.out)["seconds"] == 0


def test_every_recipe_survives_a_short_run(tmp_path, ten_classes, monkeypatch):
    monkeypatch.setattr(short_run, "MOST_STEPS", 1)
    spec = {"methods": entries(), "scenario": {"tasks": 4, "classes": 8}, "train": {"batch_size": 16}}
    methods = estimate_of(Study(tmp_path / "study", ten_classes).write(**spec))["methods"]
    assert [method["error"] for method in methods] == [None for _ in entries()]


def test_the_command_prints_a_table_and_names_a_method_that_fails(study):
    methods = [{"use": "lwf", "label": "broken", "parts": {"fault": {}}}, {"use": "finetune", "train": {"patience": 1}}]
    output = cli("estimate", study.write(methods=methods, plugins=[TRIPWIRES]).spec, status=1)
    assert re.search(r"^finetune +1 +≤ 0:00:\d\d +[\d.]+ [MG]B +[\d.]+ [kM]B", output, re.MULTILINE)
    assert "broken could not be timed, and is left out: ValueError: tripped on purpose" in output


def test_a_study_that_cannot_fit_is_refused_before_any_training(study, tmp_path, monkeypatch):
    def leave_free(size):
        monkeypatch.setattr(files.shutil, "disk_usage", lambda _: SimpleNamespace(free=size))

    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    leave_free(1000)
    assert f"these images need {78 * 8 * 8 * 3 / 1000:.1f} kB" in study.run(status=2)
    leave_free(4_000_000)
    study.write(seeds=[0, 1, 2])
    assert re.search(r"needs about [\d.]+ MB in \S+checkpoints, where 4.0 MB are free", study.run(status=2))
    assert not list(study.out.glob("trials/*")) and not list(study.out.rglob("*.pt"))
    study.write().run("--keep", "last")
    leave_free(0)
    assert "too small" not in study.run()
