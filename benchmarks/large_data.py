"""A folder of 100,000 images: the time to index it, and a run's memory. Also how soon oversized specs are refused."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import cil_bench, noise_spec, print_hardware, print_header, print_row

CLASSES, TRAINING_IMAGES, SIZE = 100, 834, 96
INLINE = "--executor", "inline", "--tracking-uri", "none"
BASE = "dataset: digits\nscenario: {tasks: 2}\nmethods: [lwf]\n"
OVERSIZED = {
    "a file of 100 MB": BASE + "#" * 10**8,
    "aliases that expand to 10⁹ values": "a0: &a0 [0]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9)),
    "a spec that extends itself": BASE + "extends: big.yaml",
    "a million settings": BASE + f"matrix: {{train.epochs: {[*range(1, 1001)]}, train.repeats: {[*range(1, 1001)]}}}",
    "a million trials": BASE + f"seeds: {[*range(1000)]}\nmatrix: {{train.epochs: {[*range(1, 1001)]}}}",
}


def measure_folder(folder: Path) -> None:
    spec = noise_spec(folder, CLASSES, TRAINING_IMAGES, 8, scenario={"tasks": 2}, backbone="test_resnet")
    sets = [f"dataset.image_size={SIZE}", "methods=[ncm]", "train.epochs=1", "figures=false"]
    sets += ["scenario={tasks: [2, 98]}", "resources={cpus: 2, gpus: 0}"]
    arguments = [spec, *(word for override in sets for word in ("--set", override))]
    decoded = CLASSES * (TRAINING_IMAGES + TRAINING_IMAGES // 5) * 3 * SIZE**2
    print_header([f"100,000 images, {decoded / 1e6:,.0f} MB when decoded", "Time", "Peak memory"])
    run = ["run", *arguments, "--out", folder / "out", *INLINE]
    for title, command in {"validate": ["validate", *arguments], "run: decode, train": run, "run again": run}.items():
        timing = cil_bench(*command)
        print_row(title, f"{timing.seconds:.1f} s", f"{max(timing.megabytes):.0f} MB")


def measure_refusals(spec: Path) -> None:
    print_header(["Refusing", "Time"])
    for title, text in OVERSIZED.items():
        spec.write_text(text)
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "cil_bench", "validate", spec], capture_output=True)
        print_row(title, f"{time.perf_counter() - started:.2f} s" if done.returncode == 2 else "not refused")


if __name__ == "__main__":
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CIL_BENCH_CACHE"] = f"{scratch}/cache"
        measure_refusals(Path(scratch) / "big.yaml")
        print()
        measure_folder(Path(scratch))
