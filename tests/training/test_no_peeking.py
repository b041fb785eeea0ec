"""A part cannot reach test images or an old task's images."""

import shutil

import pytest
import torch
from PIL import Image

from cil_bench.api import Part
from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from cil_bench.store.checkpoint_names import task_checkpoint
from cil_bench.store.checkpoints import load_checkpoint
from cil_bench.store.folder import OutputFolder
from cil_bench.store.storage import Storage
from cil_methods.classification.cross_entropy import CrossEntropy
from support.reaching import reachable_images
from support.recipes import ICICLE_ON_PROTOPNET, entries
from support.studies import write_images

HOOKS = ["begin_task", "phases", "prepare", "losses", "before_step", "after_step", "end_epoch", "end_phase"]
HOOKS += ["begin_phase", "end_task", "output_for", "scores", "variants"]


def files(pictures, split, classes):
    return {Image.open(file).tobytes() for name in classes for file in (pictures / split / name).iterdir()}


@pytest.fixture
def reached(monkeypatch):
    """Makes a part of every method search its arguments in each hook. Gives what it found, by task."""
    found, calls = [], set()

    def spying(hook):
        original = getattr(CrossEntropy, hook)

        def spy(self, *arguments):
            if hook == "begin_task":
                found.append(set())
            if (hook, len(found)) not in calls:
                calls.add((hook, len(found)))
                found[-1] |= reachable_images(self, *arguments)
            return original(self, *arguments)

        return spy

    assert set(HOOKS) == {name for name in vars(Part) if not name.startswith("_")} - {
        "attach",
        "estimated_means",
        "trained_parameters",
    }
    for hook in HOOKS:
        monkeypatch.setattr(CrossEntropy, hook, spying(hook))
    yield found
    assert len(calls) == 3 * len(HOOKS)


@pytest.mark.parametrize("method", ["icicle_plus", "drift_fusion", "ewc", "lwm", "si"])
def test_a_part_reaches_its_own_tasks_training_images_and_no_others(study, pictures, reached, method):
    study.write(methods=[method]).train()
    assert reached == [files(pictures, "train", task) for task in ("ab", "cd", "ef")]


@pytest.mark.parametrize("method", ["replay", "eeil", "agem"])
def test_with_a_memory_it_reaches_the_stored_images_too_and_no_more(study, pictures, reached, method):
    study.write(methods=[method]).train()
    current = files(pictures, "train", "ef")
    assert reached[2] > current and len(reached[2] - current) == 2 * 4
    assert reached[2] - current < files(pictures, "train", "abcd")


def test_gdumb_reaches_its_memory_alone(study, pictures, reached):
    study.write(methods=["gdumb"]).train()
    assert [len(found) for found in reached] == [6, 12, 18] and reached[0] < reached[1] < reached[2]
    assert [len(reached[2] & files(pictures, "train", name)) for name in "abcdef"] == [3] * 6


def test_the_upper_bound_reaches_all_training_images_so_far_and_is_marked_as_a_bound(study, pictures, reached):
    study.write(methods=["joint"]).run()
    assert reached == [files(pictures, "train", seen) for seen in ("ab", "abcd", "abcdef")]
    assert study.table().track[0] == "bound"


def test_what_a_part_learns_while_scoring_is_forgotten(study, monkeypatch):
    from cil_methods.icicle.compensation import BiasCompensation

    carried = []
    monkeypatch.setattr(BiasCompensation, "scores", lambda self, output, scores: scores + self.offsets.fill_(99))
    monkeypatch.setattr(BiasCompensation, "begin_task", lambda self, ctx: carried.extend(self.offsets.tolist()))
    study.write(methods=[ICICLE_ON_PROTOPNET]).train()
    assert len(carried) == 2 + 4 and 99 not in carried


BACKBONES = {"trained": {}, "frozen and pretrained": {"frozen": "all", "weights": "../weights.pt"}}


def tensors_and_values(state, name=""):
    if isinstance(state, dict | list | tuple):
        items = state.items() if isinstance(state, dict) else enumerate(state)
        return {k: v for key, item in items for k, v in tensors_and_values(item, f"{name}/{key}").items()}
    return {name: state.numpy().tobytes() if isinstance(state, torch.Tensor) else state}


@pytest.mark.parametrize("backbone", BACKBONES)
def test_other_test_images_change_nothing_that_any_recipe_learns_or_chooses(study, twin, tmp_path, backbone):
    own = write_images(tmp_path / "own", "abcd", train=12, test=3)
    other = shutil.copytree(own, tmp_path / "other", ignore=shutil.ignore_patterns("test"))
    shutil.copytree(write_images(tmp_path / "new", "dcba", test=2) / "test", other / "test")
    torch.save(Encoder(Backbone(name="resnet8"), 8).model.state_dict(), tmp_path / "weights.pt")
    # The weights are a ResNet's, and do not fit the recipes that bring a transformer.
    methods = [entry for entry in entries() if backbone == "trained" or "backbone" not in entry]
    methods.append({"use": "ridge", "label": "searched", "search": {"random_ridge.ridge": [1e-3, 1, 1e3]}})
    spec = {"methods": methods, "backbone": BACKBONES[backbone], "scenario": {"tasks": 2}, "train": {"epochs": 1}}
    learnt = []
    for one, root in ((study, own), (twin, other)):
        records = one.write(**spec, dataset={"root": str(root), "validation": 0.15}).train().records()
        storage = Storage(str(one.out / "checkpoints"), "")
        states = {
            name: load_checkpoint(storage, task_checkpoint(r.trial.key, 2))["learner"] for name, r in records.items()
        }
        learnt.append(tensors_and_values([states, [dict(c) for c in OutputFolder(one.out).manifest().candidates]]))
    assert [name for name in learnt[0] | learnt[1] if learnt[0][name] != learnt[1][name]] == []
    assert all(first != second for first, second in zip(study.numbers().values(), twin.numbers().values(), strict=True))
