"""A frozen backbone sees each image once, and nobody is served features of other images or weights."""

import shutil
import threading
from collections import Counter

import numpy as np
import pytest
import torch

from cil_bench.networks.cpu_speedups import packed_linear_layers
from cil_bench.networks.network import Network
from cil_bench.store.cache.features import FeatureStore
from cil_bench.worker import extraction
from support.recipes import vit_micro
from support.studies import MEDDLERS, cli, write_images

IMAGES = 6 * (8 + 5)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(extraction, "SHARD_IMAGES", 5)
    return tmp_path / "cache"


@pytest.fixture
def seen(monkeypatch):
    """The size of each batch that a backbone is shown, but for the one image whose operations are counted."""
    monkeypatch.setattr("cil_bench.evaluation.evaluator.prediction_flops", lambda *_: 0)
    sizes, trunk = [], Network.trunk
    monkeypatch.setattr(Network, "trunk", lambda self, images: sizes.append(len(images)) or trunk(self, images))
    return sizes


@pytest.fixture
def backbone(tmp_path):
    torch.save(vit_micro().state_dict(), tmp_path / "weights.pt")
    return {"name": "vit_micro", "weights": str(tmp_path / "weights.pt"), "pool": "model", "frozen": "all"}


def test_methods_seeds_orders_splits_and_studies_share_one_pass(study, twin, backbone, seen):
    methods = ["simplecil", "ridge", {"use": "joint", "train": {"augment": {"flip": False}}}]
    output = study.write(backbone=backbone, methods=methods, seeds=[0, 1], scenario={"order": "random"}).run()
    twin.write(
        backbone=backbone | {"frozen": []}, methods=["fecam"], scenario={"tasks": 2}, dataset={"validation": 0}
    ).train()
    assert sum(seen) == IMAGES and f"features of 0/{IMAGES} images" in output
    assert not any(
        "encoder" in name for file in study.out.rglob("task-*.pt") for name in torch.load(file)["learner"]["network"]
    )


@pytest.mark.parametrize("pool", ["model", "mean"])
def test_stored_features_give_the_numbers_of_fresh_ones(study, twin, backbone, monkeypatch, pool):
    methods = ["simplecil", "icarl", "patch_mean", {"use": "lwm", "backbone": {"pool": "mean"}}]
    spec = {"backbone": backbone | {"pool": pool}, "methods": methods, "dataset": {"image_size": 12, "resize": 14}}
    study.write(**spec).train()
    monkeypatch.setattr(extraction.Extraction, "store", lambda *_, **__: None)
    for stored, fresh in zip(study.records().values(), twin.write(**spec).train().records().values(), strict=True):
        for ours, plain in zip(stored.steps, fresh.steps, strict=True):
            assert [task.correct for task in ours.tasks] == [task.correct for task in plain.tasks]
            assert ours.losses == [pytest.approx(losses, rel=1e-3, abs=1e-5) for losses in plain.losses]


def test_whatever_changes_the_features_gets_its_own(study, backbone, tmp_path, seen):
    root = write_images(tmp_path / "images")

    def computed(change=(), dataset=(), **spec):
        seen.clear()
        dataset = {"root": str(root), **dict(dataset)}
        study.write(backbone=backbone | dict(change), dataset=dataset, **{"methods": ["simplecil"]} | spec).train()
        return sum(seen)

    assert (computed(), computed(seeds=[1])) == (IMAGES, 0)
    shutil.copy(root / "train" / "a" / "0.png", root / "train" / "a" / "1.png")
    assert computed() == 8
    torch.save(vit_micro().state_dict(), backbone["weights"])
    assert computed() == computed({"pool": "mean"}) == computed({"normalize": False}) == IMAGES
    assert (computed(methods=["finetune"]), computed(methods=["lwf"])) == (6 * 8, 0)
    assert computed(dataset={"resize": 10}) == computed(train={"precision": "bfloat16"}) == IMAGES


@pytest.mark.parametrize(
    "part", [{"bystander": {"does": "weights"}}, {"bystander": {"does": "hook"}}, {"signed_features": {}}]
)
def test_a_backbone_that_a_part_has_changed_neither_takes_nor_spoils_the_features(study, twin, cache, part):
    changed = {"use": "ncm", "label": "changed", "parts": part}
    spec = {"backbone": {"frozen": "all"}, "plugins": [MEDDLERS]}
    numbers = study.write(methods=["ncm", changed], **spec).train().numbers()
    shutil.rmtree(cache / "features")
    assert twin.write(methods=[changed, "ncm"], **spec).train().numbers() == numbers
    assert numbers["changed", 0] != numbers["ncm", 0]


def test_an_interrupted_pass_continues_and_a_damaged_shard_is_made_again(
    study, twin, backbone, cache, seen, monkeypatch
):
    compute = extraction.Extraction._compute

    def interrupted(*arguments):
        if len(seen) == 7:
            raise KeyboardInterrupt
        return compute(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(extraction.Extraction, "_compute", interrupted)
        study.write(backbone=backbone, methods=["simplecil"]).run(status=130)
    study.train()
    assert sum(seen) == IMAGES
    cut, flipped = sorted(cache.glob("features/*/*-0.npz"))[:2]
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes()[:300] + b"\xff\xff" + flipped.read_bytes()[302:])
    assert twin.write(backbone=backbone, methods=["simplecil"]).train().numbers() == study.numbers()
    assert sum(seen) == IMAGES + 2 * 5


def test_two_workers_share_the_shards_and_never_make_the_same():
    made, both_busy = [], threading.Barrier(2, timeout=30)

    def work(worker):
        def compute(name):
            made.append((worker, name))
            both_busy.wait()
            return np.full(3, name)

        list(FeatureStore({}).fill([(str(name), lambda name=name: compute(name)) for name in range(6)]))

    workers = [threading.Thread(target=work, args=[worker]) for worker in "ab"]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, workers))
    assert sorted(name for _, name in made) == [*range(6)] and Counter(worker for worker, _ in made) == {"a": 3, "b": 3}
    assert FeatureStore({}).get(("4", None)).tolist() == [4] * 3


@torch.no_grad()
def test_packed_layers_compute_what_autocast_does():
    model, batch = vit_micro().eval(), torch.rand(3, 3, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        with packed_linear_layers(model):
            packed = model(batch)
        assert torch.allclose(packed, model(batch), atol=0.05) and "forward" not in vars(model.blocks[0].attn.qkv)


def test_the_command_shows_the_caches_and_clears_only_what_is_named(study, backbone, cache):
    study.write(backbone=backbone, methods=["simplecil"]).train()
    (cache / "mine.txt").touch()
    (line,) = [line for line in cli("cache").splitlines() if line.startswith("features/")]
    assert "vit_micro" in line and "pool model, 8 px, float32: 18 shards" in line
    assert "Did you mean 'features'?" in cli("cache", "--clear", "featurs", status=2)
    assert "vit_micro" not in cli("cache", "--clear", line.split()[0]) and list(cache.glob("images/*"))
    cli("cache", "--clear", "all")
    assert [file.name for file in cache.iterdir()] == ["mine.txt"]
