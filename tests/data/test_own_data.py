"""Users' own folders and lists, as they really are."""

import shutil
import struct
import unicodedata
import zlib

import numpy as np
import pytest
from PIL import Image

from cil_bench.data.decoding.class_arrays import squared
from cil_bench.spec.trial import Framing
from cil_bench.store.spec_files import make_plan
from support.learners import images
from support.studies import cli, write_images


@pytest.fixture
def root(tmp_path, pictures):
    return shutil.copytree(pictures, tmp_path / "my [photos], été")


def tasks(study, root, name="folder", **dataset):
    """What a trial is trained and tested on, by content."""
    return study.write(dataset={"name": name, "root": str(root), **dataset}).trials()[0].tasks


def lines(root, split):
    return [(file.relative_to(root).as_posix(), file.parent.name) for file in sorted(root.glob(f"{split}/*/*"))]


def test_val_links_capitals_and_decomposed_accents_change_nothing(study, root, tmp_path):
    for split in ("train", "test"):
        (root / split / "f").rename(root / split / "é")
    clean = tasks(study, root)
    (root / "test").rename(root / "Val")
    (root / "Val" / "é").rename(root / "Val" / unicodedata.normalize("NFD", "é"))
    (root / "train" / "a").rename(tmp_path / "elsewhere")
    (root / "train" / "a").symlink_to(tmp_path / "elsewhere")
    assert tasks(study, root) == clean
    (root / "train" / "b" / "again").symlink_to(root / "train")
    assert "links back" in study.run(status=2)


def test_class_folders_alone_are_split_the_same_for_every_seed(study, root):
    def test_files(**dataset):
        study.write(dataset={"root": str(root / "train"), **dataset}, seeds=[0, 1])
        first, second = (stream.source for stream in make_plan(study.spec).settings[0].streams)
        train, test = first.files("a", "train"), first.files("a", "test")
        assert sorted(path for path, _ in train + test) == sorted(map(str, root.glob("train/a/*")))
        assert second.files("a", "test") == test
        return test

    assert len(test_files(test_share=0.5)) == 4 and test_files() == test_files() != test_files(split_seed=1)


LISTS = {
    "plain": ("{s}.csv", "", "{path},{label}\n"),
    "heading": ("{s}.csv", "Label,Notes,File name\n", '{label},"a, b",{path}\n'),
    "excel": ("{s}.CSV", "\ufeffpath;label\r\n;\r\n", "{windows} ; {label}\r\n\r\n"),
    "tabs": ("{s}.txt", "", "./{path}\t{label}\n"),
    "twice": ("{s}.csv", "", "{path},{label}\n{path},{label}\n"),
    "one file": ("all.csv", "image,class,split\n", "{path},{label},{S}\n"),
    "sep line": ("{s}.csv", "\ufeffsep=|\r\npath|label\r\n", "{path}|{label}\r\n"),
    "title": ("{s}.csv", 'Birds v1.2;;\n"Seen in 2024, by us";all;\n;;\nn;path;label\n', "1;{path};{label}\n"),
    "title alone": ("{s}.csv", "My birds,\n\n", "{path},{label}\n"),
    "a column as its name says": ("{s}.csv", "path,label,part\n", "{path},{label},{S}\n"),
    "partition": ("all.csv", "path,partition,label,vehicle\n", "{path},{S},{label},{vehicle}\n"),
    "fourth column": ("all.csv", "", "{path},{label},640,{S}\n"),
    "is_train": ("all.csv", "path,label,is_training_image\n", "{path},{label},{is_train:d}\n"),
    "is_valid": ("all.csv", "path,label,Is valid\n", "{path},{label},{is_valid}\n"),
}


@pytest.mark.parametrize("form", LISTS)
def test_a_list_gives_what_the_folders_give(study, root, form):
    name, heading, line = LISTS[form]
    for split, typed in (("train", "Train"), ("test", "val")):
        file = root / name.format(s=split)
        flags = {"S": typed, "is_train": split == "train", "is_valid": split == "test"}
        rows = [
            line.format(path=p, windows=p.replace("/", "\\"), label=c, vehicle="train" if c == "a" else "bus", **flags)
            for p, c in lines(root, split)
        ]
        with file.open("ab") as target:
            target.write((heading * (not target.tell()) + "".join(reversed(rows))).encode())
    assert tasks(study, file if name == "all.csv" else root, "list") == tasks(study, root)


def test_facils_lists_keep_their_label_order_and_spaces_in_paths(study, tmp_path):
    ids = {"a b, c": "10", "d": "2", "e": "1"}
    root = write_images(tmp_path / "facil", ids)
    for split in ("train", "test"):
        (root / f"{split}.txt").write_text("".join(f"{root / path} {ids[name]}\n" for path, name in lines(root, split)))
    listed, in_folders = tasks(study, root, "list"), tasks(study, root)
    assert [task[0].name for task in listed] == ["1", "2", "10"]
    assert [task[0].train for task in listed] == [task[0].train for task in reversed(in_folders)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "lists no images"),
        (b"id,species\n1,a\n", "cannot tell the columns ['id', 'species'] apart"),
        (b"a.png,x\n\nb.png\n", "list.csv:3: a line needs a path and a class"),
        (b"a.png,x\na.png,y\n", "is listed as both 'x' and 'y'"),
        (b"a.png,x,train\nb.png,x,tset\n", "list.csv:2: the split must be train, val or test, not 'tset'"),
        (b"path,label,Usage\na.png,x,Training\nb.png,x,Training\nc.png,x,PublicTest\n", "the column 'Usage'"),
        (b"path,label,partition\na.png,x,0\nb.png,x,2\n", "not '0'. Correct the column 'partition'"),
        (b"path,label,fold1,fold2\na.png,x,train,test\nb.png,x,test,train\n", "'fold1' and 'fold2' could each be"),
        (b"species,photo\nx,a.png\n", "cannot tell the columns ['species', 'photo'] apart"),
        ("é.png,x".encode("cp1252"), "is not UTF-8"),
        ("a.png,x".encode("utf-16"), "is not UTF-8"),
        (b"".join(b"%d.png,%d\n" % (n, n % 3) for n in range(9)), "0.png: No such file"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(study, tmp_path, content, message):
    (tmp_path / "list.csv").write_bytes(content)
    assert message in study.write(dataset={"name": "list", "root": str(tmp_path / "list.csv")}).run(status=2)


def test_rows_that_are_left_out_are_counted_and_a_test_row_in_the_training_list_is_refused(study, root):
    (root / "test.csv").write_text("".join(f"{path},{name}\n" for path, name in lines(root, "test")))
    rows = [f"{path},{name},{'val' if '7' in path else 'train'}\n" for path, name in lines(root, "train")]
    (root / "train.csv").write_text("".join(rows))
    output = cli("validate", study.write(dataset={"name": "list", "root": str(root), "validation": 0}).spec)
    assert "42 training, 0 validation, 30 test" in output and "as marked val: 6 images" in output
    (root / "train.csv").write_text("".join(rows).replace(",val", ",test"))
    assert "train.csv:8: this line's split is test" in cli("validate", study.spec, status=2)


def test_a_list_of_five_shots_is_told_that_it_trains_on_four_and_shots_gives_all_five(study, root):
    for file in root.glob("train/*/[5-7].png"):
        file.unlink()
    del study.defaults["dataset"]["validation"]
    study.write(dataset={"root": str(root)})
    for output in (cli("validate", study.spec), study.run()):
        assert "'a' trains on 4, and holds out 1" in output and "under 5 to train on, in 6 classes" in output
    output = cli("validate", study.write(dataset={"root": str(root), "shots": 5}).spec)
    assert "30 training, 0 validation, 30 test; a class trains on 5" in output and "no validation images" in output
    assert len(images(study.trials()[0], 0, "train")) == 10
    study.write(dataset={"root": str(root), "shots": 5, "validation": 0.1})
    assert "too few for 5 shots" in cli("validate", study.spec, status=2)


def test_all_faults_of_a_kind_are_named_at_once_before_training(study, root):
    study.write(dataset={"root": str(root)})
    corrupt = [root / "train/a/1.png", root / "train/a/5.png", root / "test/e/0.png"]
    for file in corrupt:
        file.write_bytes(b"<html>")
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 0, 0, 0, 0)
    whole = (root / "test/f/0.png").read_bytes()
    (root / "test/f/0.png").write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    output = study.run(status=2)
    assert all(f"cannot decode {file}" in output for file in corrupt) and "limit of 178,956,970 pixels" in output
    (root / "train" / "empty").mkdir()
    (root / "test" / "b").rename(root / "test" / "bee")
    output = cli("validate", study.spec, status=2)
    assert "'empty' has no images" in output and f"'b' has no images in {root / 'test' / 'b'}" in output
    assert not study.out.exists()


def test_leaked_images_and_unused_classes_are_named_and_noted(study, root):
    Image.open(root / "train/a/3.png").save(root / "test/c/copy.bmp")
    shutil.copytree(root / "test" / "a", root / "test" / "zebra")
    output = study.write(dataset={"root": str(root)}).run()
    assert f"{root / 'test/c/copy.bmp'} = {root / 'train/a/3.png'}" in output and "class 'zebra' is in" in output
    assert "1 of the test images are also training" in (study.out / "leaderboard" / "leaderboard.md").read_text()


def test_imbalanced_classes_weigh_equally_in_tasks_of_unequal_size(study, root):
    for file in [*root.glob("train/a/[1-7].png"), *root.glob("test/b/[1-4].png")]:
        file.unlink()
    study.write(dataset={"root": str(root)}, scenario={"tasks": 4}).run()
    classes = study.table("classes")
    assert (classes.task.tolist(), classes.images.tolist()) == ([1, 1, 2, 2, 3, 4], [5, 1, 5, 5, 5, 5])
    assert study.table().final_acc[0] == pytest.approx((classes.correct_4 / classes.images).mean())


@pytest.mark.parametrize("size", [(30, 10), (10, 31), (3_000_000, 3)])
def test_any_shape_is_cut_to_its_centre(size):
    pixels = np.zeros(size[::-1], np.uint8)
    (height, width), side = pixels.shape, min(size) + 6
    pixels[max((height - side) // 2, 0) : (height + side) // 2, max((width - side) // 2, 0) : (width + side) // 2] = 200
    assert np.array_equal(squared(Image.fromarray(pixels), Framing(224, 224)), np.full((224, 224, 3), 200))
