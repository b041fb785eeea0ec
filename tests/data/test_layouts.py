"""Data sets as their makers ship them, and the papers' specs."""

import pickle
import re
from functools import partial

import pandas as pd
import pytest
import torch
import yaml

from cil_bench.store.spec_files import make_plan
from support.layouts import shade, write_cars, write_cifar, write_cifar10, write_cub, write_imagenet
from support.learners import images
from support.studies import INLINE, ROOT, cli

LAYOUTS = [
    ("cub200", "CUB_200_2011", write_cub),
    ("cars", "stanford_cars", write_cars),
    ("cars", "stanford_cars", partial(write_cars, edition="whole")),
    ("cars", "stanford_cars", partial(write_cars, edition="nested")),
]
PAPER_SPECS = [spec for paper in ("drift", "icicle") for spec in sorted((ROOT / "specs" / paper).glob("*.yaml"))]
SHRUNK = [
    "train.first_task=null",
    "dataset.resize=null",
    "scenario={tasks: 2, order: sorted}",
    "dataset.image_size=8",
    "backbone=resnet8",
    "seeds=[0]",
    "matrix=null",
]
SHRUNK += ["figures=false", "train.epochs=2", "train.repeats=1", "train.precision=float32"]
SHRUNK_PARTS = {
    "random_ridge": "{width: 16}",
    "learned_drift": "{first_iterations: 2, stage_iterations: 2}",
    "last_layer": "{iterations: 5}",
}


@pytest.mark.parametrize(("name", "folder", "write"), LAYOUTS)
def test_images_are_split_labelled_and_cropped_as_annotated(study, tmp_path, name, folder, write):
    write(tmp_path / folder, 3)
    dataset = {"name": name, "root": str(tmp_path), "validation": 0}
    (cropped,) = study.write(dataset=dataset).trials()
    for task in range(3):
        for split, count in (("train", 3), ("test", 1)):
            found = images(cropped, task, split)
            assert len(found) == count and (found.pixels(torch.arange(count)) == shade(task + 1)).all()
    (whole,) = study.write(dataset=dataset | {"crop": False}).trials()
    assert whole.key != cropped.key and images(whole, 0, "test").pixels(torch.arange(1))[0, 0, 0, 0] == 0


@pytest.mark.parametrize(("name", "folder", "write"), LAYOUTS)
def test_damaged_and_missing_files_are_named(study, tmp_path, name, folder, write):
    root = write(tmp_path / folder, 3)
    study.write(dataset={"name": name, "root": str(root)})
    image = next(root.rglob("1.jpg"))
    image.unlink()
    assert f"cannot read {image}" in study.run(status=2)
    annotations = max([*root.glob("*.mat"), *root.glob("*.txt")])
    for content in (b"<html>Not found</html>" * 20, b""):
        annotations.write_bytes(content)
        assert "are damaged" in study.run(status=2)
    annotations.unlink()
    assert f"there is no {annotations}" in study.run(status=2)


def test_a_paper_spec_validates_without_its_images_but_does_not_run(tmp_path):
    spec = ROOT / "specs" / "icicle" / "cars-14.yaml"
    output = cli("validate", spec)
    assert " + ".join(["14"] * 14) in output and "not checked, and needed to run" in output
    assert "Set dataset.root" in cli("run", spec, "--out", tmp_path / "out", *INLINE, status=2)


def test_the_papers_rivals_train_like_its_icicle():
    icicle, *rivals = make_plan(ROOT / "specs" / "icicle" / "cub-10.yaml").settings[0].methods
    # The authors' code trains old prototypes for ICICLE alone.
    train = icicle.train.model_copy(update={"lr_scale": icicle.train.lr_scale | {"old_classes": 0}})
    assert len(rivals) == 6 and all((rival.head, rival.train) == (icicle.head, train) for rival in rivals)


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    write_cub(folder / "CUB_200_2011", 4)
    write_cars(folder / "stanford_cars", 4)
    write_cifar(folder / "cifar-100-python", 4)
    write_imagenet(folder / "tiny-imagenet-200", 4, tiny=True)
    write_cifar10(folder / "cifar-10-batches-py", 4)
    for name in ("imagenet100", "imagenet-r", "imagenet-a"):
        write_imagenet(folder / name, 4)
    return folder


@pytest.mark.parametrize("name", ["cifar10", "cifar100", "tiny_imagenet", "imagenet100", "imagenet_r", "imagenet_a"])
def test_images_without_boxes_are_split_and_labelled(study, roots, name):
    dataset = {"name": name, "root": str(roots), "validation": 0, "image_size": 16}
    (trial,) = study.write(dataset=dataset, scenario={"tasks": 4}).trials()
    for task in range(4):
        for split, count in (("train", 3), ("test", 1)):
            found = images(trial, task, split)
            colour = [shade(task + 1)] * 3 if "cifar" not in name else [shade(task + 1), 0, 0]
            assert len(found) == count and found.pixels(torch.arange(count))[:, 8, 8].tolist() == [colour] * count


def test_cifars_pickles_cannot_run_code(study, tmp_path):
    root = write_cifar(tmp_path / "cifar", 3)
    for content, message in [(pickle.dumps(print), "it holds a builtins.print"), (b"", "are damaged")]:
        (root / "meta").write_bytes(content)
        assert message in study.write(dataset={"name": "cifar100", "root": str(root)}).run(status=2)


@pytest.mark.parametrize("spec", PAPER_SPECS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_each_paper_spec_validates_and_runs_when_shrunk(spec, roots):
    assert cli("validate", spec).startswith(f"{spec.parent.name}-{spec.stem}")
    # These only change the data and backbone of a spec whose 21 methods do run.
    fewer = ["methods=[drift_fusion]"] if spec.parent.name == "drift" and spec.stem != "cifar100" else []
    parts = {name for method in make_plan(spec, fewer).settings[0].methods for name in method.parts}
    options = [f"options.{name}={values}" for name, values in SHRUNK_PARTS.items() if name in parts]
    sets = [word for override in [*SHRUNK, *fewer, *options, f"dataset.root={roots}"] for word in ("--set", override)]
    cli("run", spec, "--out", roots / "out", *INLINE, *sets)
    results = pd.read_csv(roots / "out" / "results.csv")
    assert results.method.tolist() == [method.label for method in make_plan(spec, fewer).settings[0].methods]
    assert results.final_acc.between(0, 1).all()
    assert not re.search(
        "reproduced|missed", (roots / "out" / "leaderboard" / "leaderboard.md").read_text().partition("## Columns")[0]
    )


@pytest.mark.parametrize("spec", sorted((ROOT / "specs" / "protocols").glob("*.yaml")), ids=lambda path: path.stem)
def test_each_protocol_can_be_extended_and_runs_when_shrunk(spec, roots, study):
    roots = roots / "imagenet100" if "imagenet1k" in spec.stem else roots
    assert cli("validate", spec).startswith(spec.stem)
    shrunk = {
        "extends": f"protocols/{spec.stem}",
        "dataset": {"root": str(roots), "image_size": 16, "resize": 18, "shots": 2 if "shot" in spec.stem else None},
        "scenario": {"tasks": 2, "first_task": None},
        "backbone": "resnet8",
        "train": {"epochs": 1, "first_task": {"epochs": 1}},
        "methods": ["replay"],
    }
    study.spec.write_text(yaml.safe_dump(shrunk))
    assert all(record.is_finished for record in study.train().records().values())


def test_imagenet_r_without_the_papers_split_says_so(study, roots):
    dataset = {"name": "imagenet_r", "root": str(roots)}
    assert "split at random" not in cli("validate", study.write(dataset=dataset).spec)
    dataset["root"] = str(roots / "imagenet-r" / "train")
    assert "split at random, and not as in the papers" in cli("validate", study.write(dataset=dataset).spec)
