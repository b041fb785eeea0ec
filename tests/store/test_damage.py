"""Whichever byte of a stored file is wrong, it is found to be damaged, or gives just what was stored."""

import os
import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from cil_bench.base.checksums import matches_checksum, write_checksum
from cil_bench.data.decoding.findings import Findings
from cil_bench.data.images import Images
from cil_bench.store.cache.features import FeatureStore
from cil_bench.store.checkpoints import _read, serialise
from cil_bench.store.source_images import load_source_image, save_source_images

INDEX_ENTRY = b"PK\x01\x02"


def damaged(content, places):
    """Each of these bytes with one bit wrong, and with a random value."""
    chance = random.Random(0)
    for place in places:
        for change in (1 << chance.randrange(8), chance.randrange(1, 256)):
            yield content[:place] + bytes([content[place] ^ change]) + content[place + 1 :]


def holding(content):
    return SimpleNamespace(read=lambda name: content)


def test_a_checkpoint():
    weights = torch.rand(40)
    content = bytes(serialise({"weights": weights, "task": 2}))
    found = [_read(holding(copy), "name") for copy in damaged(content, range(len(content)))]
    states = list(filter(None, found))
    assert 0 < len(states) < len(found) / 2
    assert all(state["task"] == 2 and torch.equal(state["weights"], weights) for state in states)


def test_a_checkpoint_whose_index_calls_a_tensor_a_folder():
    content = bytearray(serialise({"weights": torch.rand(40)}))
    content[content.rindex(INDEX_ENTRY, 0, content.rindex(b"data/0")) + 38] ^= 0x10
    assert _read(holding(bytes(content)), "name") is None


def test_a_store_that_fails_is_not_taken_for_damage():
    def read(name):
        raise OSError("the storage is away")

    with pytest.raises(OSError, match="away"):
        _read(SimpleNamespace(read=read), "name")


def test_a_feature_shard():
    store, features = FeatureStore({"test": "damage"}), np.random.default_rng(0).random((99, 64), np.float32)
    store.get(("shard", lambda: features))
    content = (file := store.folder / "shard.npz").read_bytes()
    for copy in damaged(content, [*range(250), *range(len(content) - 100, len(content))]):
        file.write_bytes(copy)
        assert (found := store.read("shard")) is None or np.array_equal(found, features)
    file.write_bytes(content.replace(b"(99, 64)", b"(19, 64)"))
    assert store.read("shard") is None


def test_the_images_of_prototypes():
    written = []
    images = Images.of(np.full((1, 8, 8, 3), 90, np.uint8), torch.zeros(1))
    storage = SimpleNamespace(write=lambda name, content: written.append(content))
    save_source_images(storage, "key", 1, images, torch.zeros(1, 1, 3).long())
    assert (load_source_image(holding(written[0]), "key", 1, 0) == 90).all()
    for copy in damaged(written[0], range(len(written[0]))):
        assert (found := load_source_image(holding(copy), "key", 1, 0)) is None or (found == 90).all()


def test_a_sealed_file_that_kept_its_size_and_time(tmp_path):
    (file := tmp_path / "images.npy").write_bytes(b"sound")
    write_checksum(file)
    sealed = file.stat()
    # The file system's clock may tick only every few milliseconds.
    while file.stat().st_ctime_ns == sealed.st_ctime_ns:
        file.write_bytes(b"wound")
        os.utime(file, ns=(sealed.st_atime_ns, sealed.st_mtime_ns))
    assert not matches_checksum(file)


def test_the_notes_in_a_seal():
    assert Findings.from_notes({"flat": [1]}, 2) == Findings(flat=[1])
    assert Findings.from_notes({"flat": [9]}, 2) is Findings.from_notes({"flbt": [1]}, 2) is None
