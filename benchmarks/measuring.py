"""What the benchmarks share: timed commands, made-up images, and the report's format."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

SPECS = Path(__file__).parents[1] / "specs"
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Timing:
    seconds: float
    output: str
    megabytes: list[float]
    """The process's own resident memory, sampled five times a second."""


def timed(*command: object) -> Timing:
    with tempfile.TemporaryFile("w+") as log:
        started, megabytes = time.perf_counter(), []
        child = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        while child.poll() is None:
            # Anonymous memory only: the system can drop mapped libraries and images at will.
            if resident := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                megabytes.append(int(resident[1]) / 1024)
            try:
                child.wait(0.2)
            except subprocess.TimeoutExpired:
                continue
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if child.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output[-3000:]}")
    return Timing(seconds, output, megabytes)


def cil_bench(*arguments: object) -> Timing:
    return timed(sys.executable, "-m", "cil_bench", *arguments)


def noise_spec(folder: Path, classes: int, images: int, size: int, **spec: object) -> Path:
    """Writes a data set of noise, with `images` training images a class, and a spec on it."""
    random = np.random.default_rng(0)
    for label in range(classes):
        for split, count in (("train", images), ("test", max(images // 5, 1))):
            (target := folder / "images" / split / f"{label:04}").mkdir(parents=True)
            for number in range(count):
                Image.fromarray(random.integers(256, size=(size, size, 3), dtype=np.uint8)).save(
                    target / f"{number}.bmp"
                )
    dataset = {"name": "folder", "root": "images", "image_size": size}
    (folder / "spec.yaml").write_text(yaml.safe_dump({"dataset": dataset, **spec}))
    return folder / "spec.yaml"


def print_hardware() -> None:
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    native = "with" if "avx512_bf16" in cpu else "without"
    print(f"{name[1] if name else platform.machine()}, {CORES} cores, {native} bfloat16; torch {version('torch')}\n")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(titles: Sequence[str]) -> None:
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))
