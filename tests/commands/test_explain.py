"""`explain` and the drift gallery."""

import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from cil_bench.commands.explain.find_model import choose
from cil_bench.commands.explain.reasons import explain
from cil_bench.networks.encoder import Encoder
from cil_bench.predicting.find_model import WantedModel
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.schema import Backbone
from cil_bench.store.folder import OutputFolder
from cil_leaderboard.plots import drift_gallery as gallery
from support.studies import TRIPWIRES, Study, cli

ODD_LABEL = r"$\oops{ [red]"
METHODS = [
    "ncm",
    "icicle_plus",
    {"use": "icicle_plus", "label": ODD_LABEL, "head": "tesnet", "parts": {"last_layer": {}}},
    {"use": "finetune", "label": "unprojected", "head": "protopnet", "without": ["projection"]},
    {"use": "finetune", "label": "by means", "head": "protopnet", "parts": {"nearest_mean": {}}},
    {"use": "icicle_plus", "label": "own", "parts": {"fault": {"kind": "none"}}},
    {"use": "gdumb", "head": "protopnet"},
]


@pytest.fixture(scope="module")
def explained(tmp_path_factory, pictures, sandbox):
    """A study whose folder has moved since it ran."""
    study = Study(tmp_path_factory.mktemp("explained") / "study", pictures)
    study.write(methods=METHODS, plugins=[TRIPWIRES]).run()
    study.out = study.out.rename(study.folder / "moved")
    return study


def reasons_of(explained, image, class_name=None, **wanted):
    catalogue = Catalogue.installed()
    return explain(choose(explained.out, WantedModel(**wanted), catalogue), catalogue, image, class_name, top=50)


@pytest.mark.parametrize(("method", "step", "prototypes"), [("icicle_plus", 2, 2), (ODD_LABEL, 3, 4)])
def test_the_reasons_add_up_to_the_predictions_that_were_scored(explained, pictures, method, step, prototypes):
    key = explained.table().set_index("method").key[method]
    first_task = OutputFolder(explained.out).record(key).steps[step - 1].tasks[0]
    for name, correct in zip("ab", first_task.correct, strict=True):
        found = [
            reasons_of(explained, image, method=method, after_task=step)
            for image in (pictures / "test" / name).iterdir()
        ]
        assert sum(explanation.explained == name for explanation in found) == correct
        for explanation in found:
            points = [reason.points for reason in explanation.reasons]
            assert len(points) == prototypes and len(explanation.ranking) == 2 * step
            assert sum(points) + explanation.offset == pytest.approx(explanation.ranking[0][1], abs=1e-4)
            assert [reason.share for reason in explanation.reasons] == pytest.approx(points / np.abs(points).sum())


@pytest.mark.parametrize(("method", "step"), [("icicle_plus", 2), ("gdumb", 3)])
def test_a_prototype_fires_fully_on_the_training_patch_that_it_shows(explained, pictures, method, step):
    files = sorted((pictures / "train" / "d").iterdir())
    for reason in reasons_of(explained, files[0], "d", method=method, after_task=step).reasons:
        source = min(files, key=lambda file: np.abs(np.asarray(Image.open(file), int) - reason.source).sum())
        again = next(
            r
            for r in reasons_of(explained, source, "d", method=method, after_task=step).reasons
            if r.name == reason.name
        )
        assert again.cell == reason.source_cell and again.points == pytest.approx(np.log(1e4), abs=0.05)


@pytest.mark.parametrize(
    "arguments",
    [[], ["--method", ODD_LABEL, "--class", "b"], ["--method", "Unprojected"], ["--method=own", "--plugin", TRIPWIRES]],
)
def test_it_prints_and_draws_without_the_data_set_or_the_cache(explained, tmp_path, monkeypatch, arguments):
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "empty"))
    monkeypatch.chdir(tmp_path)
    Image.fromarray(np.random.default_rng(0).integers(256, size=(30, 50), dtype=np.uint8)).save("any.jpg")
    output = cli("explain", explained.out, "any.jpg", "--top", 2, *arguments)
    assert len(re.findall(r"#\d .*%", output)) == 2 and "after task 3" in output
    assert len(np.unique(Image.open("explanation.png"))) > 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "ncm"], "ncm has a linear head without prototypes"),
        (["--method", "icycle_plus"], "Did you mean 'icicle_plus'?"),
        (["--method", "by means"], "does not predict by its prototypes"),
        (["--method", "own"], "uses 'fault', which is not installed"),
        (["--step", "4"], "has 3 finished steps"),
        (["--seed", "7"], "no such seed"),
        (["--step", "1", "--class", "c"], "not taught by step 1"),
        (["--out", "picture.docx"], "name a .png, .pdf or .svg file"),
    ],
)
def test_what_cannot_be_explained_gets_a_message(explained, pictures, arguments, message):
    assert message in cli("explain", explained.out, pictures / "test" / "a" / "0.png", *arguments, status=2)


def test_a_model_whose_plugin_was_edited_is_refused(study, pictures):
    plugin = shutil.copy(TRIPWIRES, study.folder / "explained_parts.py")
    study.write(methods=[{"use": "icicle_plus", "parts": {"fault": {"kind": "none"}}}], plugins=[plugin.name]).train()
    plugin.write_text(plugin.read_text() + "EDITED = True\n")
    arguments = pictures / "test" / "a" / "0.png", "--plugin", plugin, "--out", study.folder / "why.png"
    assert "has changed since it trained" in cli("explain", study.out, *arguments, status=2)


def test_unreadable_images_and_lost_weights_get_a_message(explained, pictures, tmp_path):
    image, broken = pictures / "test" / "a" / "0.png", tmp_path / "broken.png"
    assert "there is no image file" in cli("explain", explained.out, broken, status=2)
    for content in (b"", b"<html>", image.read_bytes()[:70]):
        broken.write_bytes(content)
        assert f"cannot decode {broken}" in cli("explain", explained.out, broken, status=2)
    bare = shutil.copytree(explained.out, tmp_path / "bare", ignore=shutil.ignore_patterns("checkpoints"))
    assert "are missing or damaged" in cli("explain", bare, image, status=2)


def test_the_gallery_shows_each_methods_map_after_every_task(study, pictures, monkeypatch, tmp_path):
    drawn, draw = [], gallery.draw_gallery
    monkeypatch.setattr(gallery, "draw_gallery", lambda *arguments: drawn.append(arguments) or draw(*arguments))
    methods = ["icicle_plus", {"use": "freeze", "head": "protopnet_plus"}, "ncm"]
    spec = {"checkpoints": {"storage": str(tmp_path / "elsewhere")}}
    study.write(methods=methods, figures=True, **spec).run()
    title, pixels, (icicle_plus, freeze), _ = drawn[1]
    image = pictures / "test" / "b" / "0.png"
    assert title == "Class “b” in tiny, seed 0" and np.array_equal(pixels, Image.open(image))
    assert freeze.ious == [1, 1, 1] and freeze.maps[0] == icicle_plus.maps[0] != icicle_plus.maps[2]
    shown = reasons_of(study, image, "b", after_task=1).reasons[0].name
    last = next(reason for reason in reasons_of(study, image, "b").reasons if reason.name == shown)
    assert torch.allclose(torch.tensor(icicle_plus.maps[2]), torch.tensor(last.similarities), atol=2e-3)
    assert [Image.open(file).format for file in (study.out / "gallery").iterdir()] == ["PNG"] * 2
    study.write(methods=["ncm"], figures=True).run()
    assert not list((study.out / "gallery").iterdir())


def test_pretrained_weights_are_kept_once_and_explain_without_the_cache(study, pictures, tmp_path, monkeypatch):
    torch.save(Encoder(Backbone(name="resnet8"), 8).model.state_dict(), study.folder / "weights.pt")
    study.write(methods=["icicle_plus"], backbone={"weights": "weights.pt", "frozen": ["conv1", "bn1"]}).train()
    stored = torch.load(max(study.out.glob("checkpoints/trials/*/*.pt")))["learner"]["network"]
    assert "encoder.model.conv1.weight" not in stored and "encoder.model.layer1.0.conv1.weight" in stored
    ranking = reasons_of(study, pictures / "test" / "a" / "0.png", "a").ranking
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "empty"))
    assert reasons_of(study, pictures / "test" / "a" / "0.png", "a").ranking == ranking
