import csv
import io
import random
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import cil_bench
from cil_bench.data.trial_stream import stream_of
from cil_bench.networks.encoder import Encoder
from cil_bench.predicting.pixels import framed_pixels
from cil_bench.spec.schema import Backbone
from support.recipes import DISTINCT_RECIPES, entries
from support.studies import MEDDLERS, TRIPWIRES, Study, cli, write_images


@pytest.fixture(scope="module")
def everything(tmp_path_factory, pictures):
    spec = {"methods": entries(), "scenario": {"tasks": 2}, "train": {"epochs": 1, "batch_size": 16}}
    return Study(tmp_path_factory.mktemp("everything"), pictures).write(**spec).train()


@pytest.fixture(scope="module")
def records(everything):
    return everything.records()


def images_of(root):
    return sorted(root.glob("test/*/*"))


def lines_of(output):
    return list(csv.DictReader(io.StringIO(output[output.index("image,class,score") :])))


def confusion_of(model, files):
    pairs = Counter(zip((file.parent.name for file in files), model.predict(files), strict=True))
    return sorted([*map(model.classes.index, pair), count] for pair, count in pairs.items())


@pytest.mark.parametrize("recipe", DISTINCT_RECIPES)
def test_every_recipe_predicts_what_its_evaluation_counted(everything, records, pictures, recipe):
    model, record = cil_bench.load_model(everything.out, method=recipe, seed=0), records[recipe, 0]
    assert confusion_of(model, images_of(pictures)) == record.steps[-1].confusion


@pytest.mark.parametrize("size", [8, 20])
@pytest.mark.parametrize("framing", [{}, {"resize": 15, "interpolation": "bicubic"}])
def test_an_image_is_framed_as_the_studys_test_images_were(study, tmp_path, size, framing):
    root = write_images(tmp_path / "images", "abc", train=2, test=2, size=size)
    (trial,) = study.write(dataset={"root": str(root), "image_size": 12, **framing}).trials()
    evaluated = stream_of(trial).images(0, "test").pixels(torch.arange(2))
    assert np.array_equal(evaluated, [framed_pixels(file, trial) for file in images_of(root)[:2]])


def test_scores_and_embeddings_agree_with_nearest_means_worked_out_apart(study, pictures):
    model = cil_bench.load_model(study.write(methods=["ncm"], dataset={"validation": 0}).train().out)
    means = np.stack([model.embed(sorted(pictures.glob(f"train/{name}/*"))).mean(0) for name in model.classes])
    embeddings = model.embed(images_of(pictures))
    cosines = embeddings @ means.T / np.outer(*(np.linalg.norm(rows, axis=1) for rows in (embeddings, means)))
    assert model.scores(images_of(pictures)) == pytest.approx(cosines, abs=1e-3)


def test_every_form_of_an_image_scores_the_same_and_the_callers_random_numbers_are_spared(
    everything, pictures, tmp_path
):
    states = random.getstate(), torch.get_rng_state()
    model, file = cil_bench.load_model(everything.out, "LWM"), images_of(pictures)[0]
    assert states[0] == random.getstate() and torch.equal(states[1], torch.get_rng_state())
    image, sideways = Image.open(file), Image.Exif()
    sideways[0x0112] = 6
    image.rotate(90).save(turned := tmp_path / "turned.png", exif=sideways)
    forms = [str(file), image, image.convert("RGBA"), np.array(image), file.read_bytes(), turned, Image.open(turned)]
    assert model.scores(iter(forms)) == pytest.approx(model.scores([file]).repeat(len(forms), 0), abs=1e-5)
    assert model.predict(file) == model.predict(image) == model.predict(np.array(image)) == model.predict([file])
    assert model.predict([]) == [] and model.embed([]).shape == (0, 64)
    for bad, message in [(np.zeros((8, 8, 3)), "not an array of float64"), (b"<html>", "an image's bytes"), (3, "int")]:
        with pytest.raises(cil_bench.InputError, match=message):
            model.predict([bad])


def test_the_command_prints_csv_for_files_and_folders_and_goes_on_after_a_bad_file(everything, pictures, monkeypatch):
    monkeypatch.chdir(everything.folder)
    folder, model = shutil.copytree(pictures / "test", Path("=new, é")), cil_bench.load_model(everything.out, "icarl")
    files = sorted(folder.glob("*/*"))
    lines = lines_of(cli("predict", everything.out, folder, "--method", "icarl", "--top", 2))
    assert [line["image"] for line in lines[::2]] == [f"'{file}" for file in files]
    assert [line["class"] for line in lines[::2]] == model.predict(files)
    assert [float(line["score"]) for line in lines] == pytest.approx(
        -np.sort(-model.scores(files))[:, :2].ravel(), 1e-4
    )
    files[0].write_bytes(b"<html>")
    output = cli("predict", everything.out, *files[:3], status=2)
    assert f"cannot decode {files[0]}" in output and output.count("'=new") == 2


def test_by_default_the_most_accurate_method_that_is_no_bound_predicts(everything):
    results = cil_bench.load(everything.out).results.query("track != 'bound'")
    assert results.set_index("method").final_acc[cil_bench.load_model(everything.out).method] == results.final_acc.max()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "icarll"], "Did you mean 'icarl'?"),
        (["--seed", "7"], "no such seed"),
        (["gone.png"], "there is no image file or folder gone.png"),
    ],
)
def test_a_wrong_choice_gets_a_message(everything, pictures, arguments, message):
    assert message in cli("predict", everything.out, images_of(pictures)[0], *arguments, status=2)


def test_a_model_that_is_unfinished_or_whose_plug_in_has_changed_is_refused(study, pictures):
    code = shutil.copy(TRIPWIRES, study.folder / "predicting_parts.py")
    methods = [{"use": "lwf", "label": kind, "parts": {"fault": {"kind": kind}}} for kind in ("none", "crash")]
    study.write(methods=methods, plugins=[code.name]).train(may_fail=True)
    command = "predict", study.out, images_of(pictures)[0]
    assert "failed: ValueError: tripped" in cli(*command, "--method", "crash", status=2)
    assert "Pass --plugin FILE" in cli(*command, status=2)
    assert len(lines_of(cli(*command, "--plugin", code))) == 1
    code.write_text(code.read_text() + "\nEDITED = True\n")
    assert "has changed since it trained none" in cli(*command, "--plugin", code, status=2)


def test_mlflow_loads_the_model_without_the_checkpoints_the_cache_or_the_plug_in(
    study, pictures, tmp_path, monkeypatch
):
    torch.save(Encoder(Backbone(name="resnet8"), 8).model.state_dict(), study.folder / "weights.pt")
    code = shutil.copy(MEDDLERS, study.folder / "logged_parts.py")
    spec = {
        "methods": [{"use": "lwf", "parts": {"hoarder": {}}}],
        "backbone": {"weights": "weights.pt", "frozen": ["conv1"]},
    }
    study.write(**spec, plugins=[code.name]).run()
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "empty"))
    model, files = cil_bench.load_model(study.out, plugins=[code]), images_of(pictures)
    uri = cli("log-model", study.out, "--plugin", code).splitlines()[-1]
    assert model.log_to_mlflow() == uri

    import mlflow

    from cil_bench.tracking.environment import local_uri

    client, run_id = mlflow.MlflowClient(local_uri(study.out)), uri.split("/")[1]
    requirements = (study.out / "mlflow-artifacts" / run_id / "artifacts" / "model" / "requirements.txt").read_text()
    assert re.search(r"cil-bench ?@ (file|git\+)", requirements) and "cil-bench==" not in requirements
    client.delete_run(run_id)
    assert "was deleted in MLflow" in cli("log-model", study.out, "--plugin", code, status=2)
    client.restore_run(run_id)
    shutil.rmtree(study.out / "checkpoints")
    code.unlink()
    del sys.modules["logged_parts"]
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path != str(study.folder)])
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "another"))
    # Not the environment's: a server that another test has run in this process overrides that.
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._tracking_uri", local_uri(study.out))
    loaded = mlflow.pyfunc.load_model(uri)
    expected = pd.DataFrame({"class": model.predict(files), "score": model.scores(files).max(1)})
    for images in (list(map(str, files)), pd.DataFrame({"id": 0, "image": [file.read_bytes() for file in files]})):
        pd.testing.assert_frame_equal(loaded.predict(images), expected)


def test_an_earlier_model_knows_only_its_classes_and_scores_as_it_did_then(study, pictures):
    records = study.write(methods=["finetune", "ncm"]).train().records()
    files = sorted((pictures / "test").rglob("*.png"))[:20]
    for method in ("finetune", "ncm"):
        model = cil_bench.load_model(study.out, method, after_task=2)
        assert model.classes == list("abcd") and model.after_task == 2
        is_right = np.array(model.predict(files)) == [file.parent.name for file in files]
        then = [count for task in records[method, 0].steps[1].tasks for count in task.correct]
        assert is_right.reshape(4, -1).sum(1).tolist() == then
    assert cli("predict", study.out, files[0], "--after-task", 1, "--top", 9).count(files[0].name) == 2
    for wrong in (0, 4, -1, "2"):
        with pytest.raises(cil_bench.InputError, match="has tasks 1 to 3"):
            cil_bench.load_model(study.out, after_task=wrong)
    (study.out / "checkpoints" / "trials" / records["finetune", 0].trial.key / "task-0001.pt").unlink()
    with pytest.raises(cil_bench.InputError, match="--keep last"):
        cil_bench.load_model(study.out, "finetune", after_task=1)
