"""Tries a small model of every timm family, and prints a table of those that train. It downloads nothing.

Each trains `lwf` through two tasks of generated images, and the layout of its feature map is checked.
"""

import argparse
import contextlib
import io
import os
import re
import tempfile
import warnings
from pathlib import Path

import timm
import torch
from measuring import noise_spec, print_row

import cil_bench
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.probe import probe_backbone
from cil_bench.spec.schema import Backbone
from cil_bench.store.cache.backbones import cached_probe

SIZE, SMALL_SIZE = 224, 32
# Building all of timm's models to find each family's smallest would take longer than the sweep.
SMALLEST_FIRST = (
    "zepto atto femto pico nano xxs xxtiny 002 025 _035 _050 xs tiny _ti _t_ _d1 lite0 b0 m0 m1 s0 _s1 "
    "base_patch16_224 t11 g11 18 19 small _s 26 28 mini medium base"
)


def small_model(family: str) -> str:
    def rank(name: str) -> tuple[int, int, str]:
        return next((n for n, word in enumerate(SMALLEST_FIRST.split()) if word in name), 99), len(name), name

    return min(timm.list_models(module=family), key=rank)


def train(name: str, size: int, spec: Path) -> str:
    overrides = {"backbone": {"name": name, "pool": "model"}, "dataset.image_size": size}
    with tempfile.TemporaryDirectory() as out, contextlib.redirect_stderr(io.StringIO()):
        found = cil_bench.run(spec, out, overrides=overrides, executor="inline", tracking_uri="none")
    return "yes" if found.is_complete else f"**failed**: {found.results.error[0][:80]}"


@torch.no_grad()
def feature_map(name: str, size: int, lack: str | None) -> str:
    """A map is trusted if it has timm's channels, and a change in one corner of the image shows most in that corner."""
    if lack:
        return f"none: {lack}"
    encoder = Encoder(Backbone(name=name, pool="mean"), size)
    images = torch.rand(1, 3, size, size).repeat(2, 1, 1, 1)
    images[1, :, : size // 3, -size // 3 :] = 3 * torch.rand(3, size // 3, -(-size // 3))
    before, after = encoder.model(images).double()
    change, side = (after - before).norm(dim=0), encoder.map_size[0] // 2
    corners = [change[:side, -side:], change[:side, :side], change[-side:, :side], change[-side:, -side:]]
    is_in_place = max(corners, key=torch.mean) is corners[0] and encoder.channels == encoder.model.model.num_features
    return "×".join(map(str, encoder.map_size)) + ", **not confirmed**" * (not is_in_place)


def try_model(name: str, spec: Path) -> list[object]:
    size = SIZE
    try:
        trains = train(name, size, spec)
    except cil_bench.InputError as refusal:
        if not (advice := re.search(r"It runs at (\d+)", str(refusal))):
            return ["", f"refused: {str(refusal).partition(name)[2].strip()}", "", ""]
        trains = train(name, size := int(advice[1]), spec)
    lack = cached_probe(Backbone(name=name, pool="model").model_dump_json(), size, None).why_no_feature_map
    try:
        probe_backbone(Backbone(name=name, pool="model"), SMALL_SIZE, None)
        when_small = "yes"
    except cil_bench.InputError:
        when_small = "refused"
    return [size, trains, feature_map(name, size, lack), when_small]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=timm.list_modules(), help="timm's modules; by default all")
    families = [family for family in parser.parse_args().families if timm.list_models(module=family)]
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print_row("Family", "Model", "Pixels", "Trains", "Feature map", f"At {SMALL_SIZE} pixels")
    print("|---|---|--:|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CIL_BENCH_CACHE"] = f"{scratch}/cache"
        study = {"scenario": {"tasks": 2}, "methods": ["lwf"], "figures": False}
        study |= {"train": {"epochs": 1, "optimizer": "sgd", "lr": 1e-5}, "checkpoints": {"share_first_task": False}}
        spec = noise_spec(Path(scratch), classes=4, images=1, size=SMALL_SIZE, **study)
        for family in families:
            torch.manual_seed(0)
            print_row(family, f"`{small_model(family)}`", *try_model(small_model(family), spec))
