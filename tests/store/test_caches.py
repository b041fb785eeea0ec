"""A damaged cache is rebuilt, and gives the same numbers."""

import errno
import os
import shutil

import numpy as np
import psutil
import pytest
import timm
import torch

from cil_bench.files import cache_folder
from cil_bench.store.storage import Storage
from support.learners import images


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def overwrite_middle(file):
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2] + bytes(byte ^ 255 for byte in content[len(content) // 2 :]))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    def create(name, pretrained, **options):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return real(name, **options)

    real = timm.create_model
    monkeypatch.setattr(timm, "create_model", create)
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("damage", [cut_short, overwrite_middle, lambda file: file.write_bytes(b"")])
def test_whichever_kind_of_file_is_damaged(study, twin, cache, damage):
    for one in (study, twin):
        one.write(methods=["ncm"], backbone={"name": "test_resnet.r160_in1k", "frozen": "all"}, scenario={"tasks": 1})
    expected = study.train().numbers()
    kinds = ["images/*.npy", "images/*.hashes", "fingerprints/*", "weights/*.pt", "backbones/*", "features/*/*.npz"]
    for kind in [*kinds, "*/*.seal"]:
        files = list(cache.glob(kind))
        assert files
        for file in files:
            damage(file)
        assert twin.train().numbers() == expected, kind
        assert twin.records()["ncm", 0].trial.key == study.records()["ncm", 0].trial.key
        shutil.rmtree(twin.out)


def test_a_copied_cache_is_not_decoded_again(study, twin, cache, monkeypatch):
    assert "Decoding" in study.run()
    shutil.copytree(cache, cache.with_name("copy"), copy_function=shutil.copy)
    monkeypatch.setenv("CIL_BENCH_CACHE", str(cache.with_name("copy")))
    assert "Decoding" not in twin.run()


def test_a_node_fetches_again_what_is_damaged(study, cache, tmp_path, monkeypatch):
    entry, storage = study.trials()[0].tasks[0][0].train, Storage.take_over(str(tmp_path / "storage"))
    storage.publish(entry)
    cut_short(tmp_path / "storage" / "inputs" / entry)
    storage.publish(entry)
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "node"))
    cut_short(storage.local_copy(entry))
    assert storage.local_copy(entry).read_bytes() == (cache / entry).read_bytes()


@pytest.fixture
def make_read_only(cache, monkeypatch):
    """Modes would not stop root, so every new file and folder in the cache is refused instead."""

    def refusing(real, creates):
        def call(path, *arguments, **options):
            if str(path).startswith(str(cache)) and creates(path, *arguments):
                raise OSError(errno.EROFS, "Read-only file system", str(path))
            return real(path, *arguments, **options)

        return call

    def make():
        for file in cache.rglob("*"):
            os.utime(file, (1, 1))
        monkeypatch.setattr(os, "open", refusing(os.open, lambda path, flags, *_: flags & (os.O_WRONLY | os.O_RDWR)))
        monkeypatch.setattr(os, "mkdir", refusing(os.mkdir, lambda *_: True))

    return make


def test_a_read_only_cache_serves_what_it_holds_and_names_what_it_lacks(study, twin, cache, make_read_only):
    for one in (study, twin):
        one.write(methods=["ncm"], backbone={"name": "test_resnet.r160_in1k", "frozen": "all"}, scenario={"tasks": 1})
    expected = study.train().numbers()
    # These only save time.
    for file in [*cache.glob("fingerprints/*"), *cache.glob("backbones/*"), *cache.glob("images/*.hashes")]:
        file.unlink()
    make_read_only()
    files = sorted(cache.rglob("*"))
    assert twin.train().numbers() == expected and sorted(cache.rglob("*")) == files
    for kind, pattern in {"features": "*/*.npz", "images": "*.npy", "weights": "*.pt"}.items():
        shutil.rmtree(twin.out, ignore_errors=True)
        next((cache / kind).glob(pattern)).unlink()
        output = " ".join(twin.run(status=1).split())
        assert f"has no sound {kind}/" in output and "set CIL_BENCH_CACHE" in output


def test_images_hold_no_file_open(study):
    trial = study.trials()[0]
    before = psutil.Process().num_fds()
    sets = [images(trial, task, split) for task in range(len(trial.tasks)) for split in ("train", "test")]
    assert psutil.Process().num_fds() <= before
    assert np.array_equal(sets[1].pixels(torch.arange(5)), np.load(cache_folder() / trial.tasks[0][0].test))
