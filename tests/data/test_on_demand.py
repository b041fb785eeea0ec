"""A data set that is too large to decode once is decoded as it is needed, and gives the same numbers."""

import shutil

import numpy as np
import pytest
from PIL import Image

from cil_bench.data.decoding import on_demand
from cil_bench.data.sources import base
from cil_bench.data.sources.folder import Folder
from cil_bench.data.sources.seeded_split import SeededSplit
from cil_bench.training.loop import TaskTraining

METHODS = [{"use": "replay", "train": {"augment": {"resized_crop": True}}}, "derpp", "ncm"]


@pytest.fixture
def photographs(tmp_path):
    """JPEG files of many shapes, each larger than the network's images."""
    random = np.random.default_rng(0)
    for name in "abcd":
        for split, count in (("train", 7), ("test", 3)):
            (folder := tmp_path / "photographs" / split / name).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(256, size=(*random.integers(12, 40, 2), 3), dtype=np.uint8)
                Image.fromarray(pixels).save(folder / f"{number}.jpg")
    return tmp_path / "photographs"


@pytest.fixture
def large(study, photographs, tmp_path, monkeypatch):
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CIL_BENCH_DECODED_GB", "0")
    study.defaults["dataset"] |= {"root": str(photographs), "resize": 10}
    study.defaults["scenario"]["tasks"] = 2
    return study.write()


def test_keys_and_numbers_are_those_of_a_decoded_copy_whatever_the_threads_and_interruptions(
    large, twin, tmp_path, monkeypatch
):
    monkeypatch.setattr(on_demand, "DECODING_THREADS", 1)
    large.write(methods=METHODS).train(until=(2, 1))
    monkeypatch.setattr(on_demand, "DECODING_THREADS", 5)
    large.train()
    assert all("path" in np.load(file).dtype.names for file in (tmp_path / "cache").glob("images/*.npy"))

    monkeypatch.delenv("CIL_BENCH_DECODED_GB")
    twin.defaults = large.defaults
    twin.write(methods=METHODS).train()
    assert not any("path" in (np.load(file).dtype.names or ()) for file in (tmp_path / "cache").glob("images/*.npy"))
    assert large.numbers() == twin.numbers()
    assert [trial.key for trial in large.trials()] == [trial.key for trial in twin.trials()]


def test_leaks_that_were_not_looked_for_are_not_reported_as_none(large):
    large.run()
    assert large.table().leaked_images.isna().all()
    assert "test images among the training ones go unnoticed" in (large.out / "leaderboard/leaderboard.md").read_text()


def test_an_edit_at_the_edge_of_an_uncompressed_file_is_noticed_in_a_large_data_set(photographs, monkeypatch):
    monkeypatch.setattr(base, "_MOST_IMAGES_READ_WHOLE", 0)
    image, found = Image.new("RGB", (100, 100)), set()
    for colour in ((0, 0, 0), (9, 9, 9)):
        image.putpixel((0, 0), colour)
        (file := photographs / "train" / "a" / "large.bmp").unlink(missing_ok=True)
        image.save(file)
        found.add(Folder(photographs, SeededSplit(0.2, 0)).fingerprint("a", "train"))
    assert len(found) == 2


def test_a_data_set_that_has_moved_is_read_from_its_new_place(large, photographs):
    large.train(until=(1, 1))
    large.write(dataset={"root": str(shutil.move(photographs, photographs.with_name("moved")))}).train()
    assert large.records()["finetune", 0].is_finished


def test_a_damaged_file_is_named_when_its_task_comes_and_the_earlier_tasks_are_kept(large, photographs, trained):
    damaged = photographs / "train" / "d" / "3.jpg"
    sound = damaged.read_bytes()
    damaged.write_bytes(b"no image")
    assert f"cannot decode {damaged}" in large.train(may_fail=True).records()["finetune", 0].failure.cause
    damaged.write_bytes(sound)
    trained.clear()
    large.train()
    assert set(trained) == {2}


@pytest.mark.parametrize("limit", ["0", "16"])
def test_a_cache_that_is_deleted_during_a_run_is_named_and_then_made_again(large, tmp_path, monkeypatch, limit):
    monkeypatch.setenv("CIL_BENCH_DECODED_GB", limit)
    with monkeypatch.context() as patched:
        end = TaskTraining.end
        patched.setattr(TaskTraining, "end", lambda self: (end(self), shutil.rmtree(tmp_path / "cache")))
        failure = large.train(may_fail=True).records()["finetune", 0].failure
    assert f"the cache {tmp_path / 'cache'} has lost" in failure.cause
    assert large.train().records()["finetune", 0].is_finished


def test_a_large_data_sets_fingerprint_follows_its_large_files_and_keeps_that_of_small_ones(photographs, monkeypatch):
    def fingerprint():
        return Folder(photographs, SeededSplit(0.2, 0)).fingerprint("a", "train")

    def save_large_file(seed):
        pixels = np.random.default_rng(seed).integers(256, size=(100, 100, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(photographs / "train" / "a" / "large.png")

    of_small_files = fingerprint()
    monkeypatch.setattr(base, "_MOST_IMAGES_READ_WHOLE", 0)
    assert fingerprint() == of_small_files
    found = []
    for seed in (0, 1, 0):
        save_large_file(seed)
        found.append(fingerprint())
    assert found[0] == found[2] != found[1]
