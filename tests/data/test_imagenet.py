"""ImageNet as it unpacks, and the lists of classes that go by one name."""

import shutil

import numpy as np
import pytest
from scipy.io import savemat
from timm.data import ImageNetInfo

from cil_bench.store.spec_files import make_plan
from support.studies import cli, write_images

IDS = ["n03", "n01", "n02"]


def flatten(root):
    """Returns each validation image's class, in the order of their new numbers."""
    files = sorted(root.glob("test/*/*"), key=lambda file: (file.name, file.parent.name))
    (root / "val").mkdir()
    for number, file in enumerate(files, 1):
        file.rename(root / "val" / f"ILSVRC2012_val_{number:08}.JPEG")
    shutil.rmtree(root / "test")
    return [file.parent.name for file in files]


@pytest.mark.parametrize("labels", ["solution", "devkit"])
def test_a_flat_val_folder_is_read_by_the_official_labels(study, tmp_path, labels):
    root = write_images(tmp_path / "ILSVRC/Data/CLS-LOC", IDS)
    in_folders = study.write(dataset={"root": str(root)}).trials()[0].tasks
    classes = flatten(root)
    assert "Put each into val/<class>/" in study.run(status=2)
    output = study.write(dataset={"name": "imagenet100", "root": str(root)}).run(status=2)
    assert "LOC_val_solution.csv" in output and "move each image into val/<WordNet id>/" in output
    if labels == "solution":
        rows = [f"ILSVRC2012_val_{n:08},{name} 1 2 3 4 {name} 5 6 7 8 \n" for n, name in enumerate(classes, 1)]
        (tmp_path / "LOC_val_solution.csv").write_text("ImageId,PredictionString\n" + "".join(reversed(rows)))
    else:
        (data := root / "ILSVRC2012_devkit_t12" / "data").mkdir(parents=True)
        synsets = np.array(list(enumerate(IDS, 1)), [("ILSVRC2012_ID", object), ("WNID", object)])
        savemat(data / "meta.mat", {"synsets": synsets[:, None]})
        (data / "ILSVRC2012_validation_ground_truth.txt").write_text("".join(f"{IDS.index(c) + 1}\n" for c in classes))
    assert study.trials()[0].tasks == in_folders


def empty_files(root, classes, test="val"):
    for name in classes:
        for split in ("train", test):
            (root / split / name).mkdir(parents=True)
            (root / split / name / "0.JPEG").touch()
    return str(root)


ALL = ImageNetInfo().label_names()


@pytest.mark.parametrize(
    ("name", "classes", "said", "is_other"),
    [
        ("imagenet100", ALL, "100 classes are the first 100 of ImageNet in order 1993", False),
        ("imagenet100", ALL[:100], "first 100 by WordNet id", False),
        ("imagenet100", ALL[1:101], "no published list of imagenet100", True),
        ("imagenet_r", ALL[:200], "no published list of imagenet-r", True),
    ],
    ids=["1993", "first", "other", "renditions"],
)
def test_the_list_of_classes_is_named(study, tmp_path, name, classes, said, is_other):
    published = {"figures": [{"method": "finetune", "value": 0.5, "tolerance": 0.1, "source": "a paper"}]}
    study.write(dataset={"name": name, "root": empty_files(tmp_path / "data", classes)}, published=published)
    output = cli("validate", study.spec)
    assert said in output and ("no verdict: its classes are no published list" in output) == is_other
    assert make_plan(study.spec).settings[0].streams[0].has_other_classes == is_other


def test_the_table_says_that_the_classes_are_no_published_list(study, tmp_path):
    root = write_images(tmp_path / "data", IDS)
    (root / "test").rename(root / "val")
    study.write(dataset={"name": "imagenet100", "root": str(root)}).run()
    assert "The 3 classes are no published list" in (study.out / "leaderboard" / "leaderboard.md").read_text()
    assert study.table().dataset[0] == "imagenet100, other classes"
