"""Four methods on a frozen ViT-B/16 and three seeds, from an empty feature store, against a peer. It needs $CIL_DATA.

The peer is a Python script that takes the folder of images and a seed, and runs nearest class mean in 10 tasks. No
other frozen method is cheaper for it, so 12 times its time is a floor for its table.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from measuring import cil_bench, print_hardware, print_header, print_row, timed

from cil_bench.base.files import cache_folder

METHODS, SEEDS = ["simplecil", "ridge", "ranpac", "fecam"], [1993, 1994, 1995]


def write_subset(folder: Path, classes: int, images: int) -> None:
    """With CIFAR-100's five training images to each test image."""
    for split, count in (("train", images), ("test", images // 5)):
        for source in sorted((Path(os.environ["CIL_DATA"]) / "cifar100" / split).iterdir())[:classes]:
            (target := folder / split / source.name).mkdir(parents=True)
            for file in sorted(source.iterdir())[:count]:
                (target / file.name).symlink_to(file)


def measure(folder: Path, arguments: argparse.Namespace) -> None:
    write_subset(folder / "images", arguments.classes, arguments.images)
    (folder / "cache").mkdir()
    for kept in ("weights", "backbones"):
        (cache_folder() / kept).mkdir(parents=True, exist_ok=True)
        (folder / "cache" / kept).symlink_to(cache_folder() / kept)
    os.environ["CIL_BENCH_CACHE"] = str(folder / "cache")
    sets = [f"dataset.root={folder / 'images'}", f"methods={METHODS}", f"seeds={SEEDS}", "figures=false"]
    sets += [f"options.random_ridge.width={arguments.width}"]
    words = [word for value in sets for word in ("--set", value)]
    ours = cil_bench("run", "published/ranpac-cifar100", "--out", folder / "out", *words).seconds
    print_header(["12 trials", "Time", "Against cil-bench"])
    print_row("cil-bench", f"{ours:.0f} s", "")
    if arguments.peer:
        peer = timed(sys.executable, arguments.peer, folder / "images", SEEDS[0])
        table = len(METHODS) * len(SEEDS) * peer.seconds
        print_row("the peer, one trial", f"{peer.seconds:.0f} s", "")
        print_row("the peer, 12 times that", f"{table:.0f} s", f"{table / ours:.1f}×")
        print(peer.output.strip().splitlines()[-1])
    print((folder / "out" / "leaderboard" / "leaderboard.md").read_text().partition("###")[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", type=int, default=20)
    parser.add_argument("--images", type=int, default=100, help="training images of each class")
    parser.add_argument("--width", type=int, default=10_000, help="of RanPAC's expansion")
    parser.add_argument("--peer", type=Path, metavar="SCRIPT")
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args())
