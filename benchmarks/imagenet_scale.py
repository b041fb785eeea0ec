"""A made-up folder of ImageNet's shape: the time to the first step, memory, open files, and the speed of loading.

It needs 25 GB of disk for 200,000 files. Give it a folder to keep them in, so that a second run finds them.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import torch
import yaml
from measuring import CORES, print_hardware, print_header, print_row
from PIL import Image
from torchvision import datasets, transforms

from cil_bench.data.trial_stream import stream_of
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.spec_files import make_plan
from cil_bench.training.feeder import Feeder

FILES_BY_SPLIT = {"train": 190, "val": 10}
BATCH = 64
TIMED_BATCHES = 30
SECONDS_WATCHED = 15
# This plug-in ends the run some time after its first step, and says when that was.
STOPWATCH = f"""
import os, time
from cil_bench.api import Part
from cil_bench.plugin import PartOptions, Plugin

class Stopwatch(Part):
    first = None
    def after_step(self, step):
        self.first = self.first or time.time()
        if time.time() > self.first + {SECONDS_WATCHED}:
            print(self.first, flush=True)
            os._exit(0)

class StopwatchOptions(PartOptions):
    name = "stopwatch"
    implementation = "Stopwatch"

plugin = Plugin(parts=[StopwatchOptions])
"""


def photographs(count: int) -> list[bytes]:
    """JPEG files of about 500 × 375 pixels and 110 kB, as ImageNet's are. Encoding 200,000 would take too long."""
    random = np.random.default_rng(0)
    files = []
    for _ in range(count):
        size = (500, int(random.integers(330, 420)))[:: random.choice([1, 1, -1])]
        coarse = Image.fromarray(random.integers(256, size=(24, 24, 3), dtype=np.uint8)).resize(size, Image.BICUBIC)
        pixels = np.asarray(coarse) + random.normal(0, 9, (*size[::-1], 1))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(content := io.BytesIO(), "JPEG", quality=95)
        files.append(content.getvalue())
    return files


def write_folder(root: Path, classes: int) -> None:
    """Each file has a few bytes of its own after the image, so that no two classes are alike."""
    contents = photographs(200)
    for label in range(classes):
        for split, count in FILES_BY_SPLIT.items():
            (folder := root / split / f"n{label:08}").mkdir(parents=True)
            for number in range(count):
                content = contents[(label + number) % len(contents)]
                (folder / f"{number}.JPEG").write_bytes(content + bytes(label) + split.encode())


def write_spec(folder: Path, root: Path, **changes: object) -> Path:
    (folder / "stopwatch.py").write_text(STOPWATCH)
    spec = {
        "extends": "protocols/pycil-imagenet1k",
        "dataset": {"root": str(root)},
        "train": {"batch_size": BATCH},
        "plugins": ["stopwatch.py"],
        "methods": [{"use": "finetune", "parts": {"stopwatch": {}}}],
        "resources": {"cpus": CORES},
    }
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec | changes))
    return folder / "spec.yaml"


def measure_start(root: Path, classes: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CIL_BENCH_CACHE"] = f"{scratch}/cache"
        command = [sys.executable, "-m", "cil_bench", "run", write_spec(Path(scratch), root), "--out", f"{scratch}/out"]
        started = time.time()
        child = psutil.Popen([*command, "--executor", "inline", "--tracking-uri", "none"], stdout=subprocess.PIPE)
        memory = files = 0
        while child.poll() is None:
            memory = max(memory, child.memory_info().rss)
            files = max(files, child.num_fds())
            time.sleep(0.2)
        seconds = float(child.stdout.read().split()[-1]) - started
        cache = sum(file.stat().st_size for file in Path(scratch, "cache").rglob("*"))
        images = classes * sum(FILES_BY_SPLIT.values())
        print_row(f"{images:,}", f"{seconds:.0f} s", f"{memory / 1e9:.1f} GB", files, f"{cache / 1e6:.0f} MB")


def images_a_second(batches: object) -> float:
    """It times the start too, so that what either side has read ahead counts against it."""
    started = time.perf_counter()
    images = sum(len(batch) for batch in islice(batches, TIMED_BATCHES))
    return images / (time.perf_counter() - started)


def measure_loading(root: Path) -> None:
    cases = {
        "a random resized crop": (True, [transforms.RandomResizedCrop(224)]),
        "the centre": (False, [transforms.Resize(256), transforms.CenterCrop(224)]),
    }
    print_header(["Images a second", "cil-bench", "ImageFolder and DataLoader", "Ratio"])
    for title, (crops, framing) in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CIL_BENCH_CACHE"] = f"{scratch}/cache"
            train = {"batch_size": BATCH, "augment": {"resized_crop": crops, "brightness": 0}}
            plan = make_plan(write_spec(Path(scratch), root, train=train, scenario={"tasks": 1}))
            (setting,) = plan.settings
            trial = PreparedPlan(plan, lambda _: None).trial(setting.methods[0], setting.streams[0], "float32", False)
            network = argparse.Namespace(device=torch.device("cpu"), encoder=argparse.Namespace())
            network.encoder.trainable_parameters = list
            network.encoder.is_as_built = False
            images = stream_of(trial).images(0, "train")
            transform = transforms.Compose([*framing, transforms.RandomHorizontalFlip(), transforms.ToTensor()])
            folder = datasets.ImageFolder(root / "train", transform)
            ours, theirs = [], []
            for _ in range(3):
                batches = Feeder(trial.train).shuffled(images, network, torch.Generator(), may_cache=False)
                ours.append(images_a_second(batch.images for batch, _ in batches))
                # The batches that were requested ahead must not run into the other side's time.
                time.sleep(1)
                loader = torch.utils.data.DataLoader(folder, BATCH, shuffle=True, num_workers=CORES)
                theirs.append(images_a_second(pixels for pixels, _ in loader))
        print_row(
            title, f"{np.median(ours):.0f}", f"{np.median(theirs):.0f}", f"{np.median(ours) / np.median(theirs):.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only-loading", action="store_true")
    options = parser.parse_args()
    # A tenth of the files would otherwise be decoded once, which is another path.
    os.environ["CIL_BENCH_DECODED_GB"] = "1"
    roots = {classes: options.folder.absolute() / str(classes) for classes in (100, 1000)}
    print_hardware()
    if not options.only_loading:
        print_header(["Files", "To the first step", "Peak memory", "Open files", "Cache"])
    for classes, root in list(roots.items())[: 1 if options.only_loading else 2]:
        if not root.exists():
            write_folder(root, classes)
        if not options.only_loading:
            measure_start(root, classes)
    print()
    measure_loading(roots[100])
