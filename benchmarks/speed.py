"""The time from command to result, against a plain PyTorch loop and other suites. It needs $CIL_DATA.

The contenders take turns, and all start from decoded images and downloaded weights.
"""

import argparse
import itertools
import json
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch
from measuring import CORES, SPECS, cil_bench, print_hardware, print_header, print_row, timed

from cil_bench.data.trial_stream import stream_of
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.spec_files import make_plan

PEERS = Path(__file__).parent / "peers"
METHODS, SEEDS = ["finetune", "lwf", "ewc", "replay"], [0, 1]
ONE_TRIAL = ("lwf", 0)
INLINE = ["--executor", "inline", "--tracking-uri", "none"]
WAYS = {
    "float32": {"train.precision": "float32"},
    "bfloat16": {"train.precision": "bfloat16"},
    "float32-compiled": {"train.precision": "float32", "train.compile": True},
    "bfloat16-compiled": {"train.precision": "bfloat16", "train.compile": True},
}
# These small networks gain nothing from more.
THREADS = min(CORES, 4)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Result:
    seconds: float
    accuracies: dict[tuple[str, int], float]


@dataclass(frozen=True)
class Peer:
    python: str
    script: str
    data: Path
    epochs: int

    def job(self, method: str, seed: int, threads: int = THREADS) -> Result:
        timing = timed(self.python, PEERS / self.script, self.data, method, seed, self.epochs, threads, DEVICE)
        accuracy = json.loads(re.findall(r'\{"final_acc".*', timing.output)[-1])["final_acc"]
        return Result(timing.seconds, {(method, seed): accuracy})

    def table(self, methods: list[str], at_once: int) -> Result:
        # The longest first, as the suite does it.
        jobs = itertools.product(
            [method for method in ("ewc", "lwf", "replay", "finetune") if method in methods], SEEDS
        )
        started, threads = time.perf_counter(), min(max(CORES // at_once, 1), THREADS)
        with ThreadPoolExecutor(at_once) as pool:
            results = list(pool.map(lambda job: self.job(*job, threads=threads), jobs))
        return Result(time.perf_counter() - started, {k: v for result in results for k, v in result.accuracies.items()})


def export(spec: Path, target: Path) -> Path:
    """The spec's images for the peers. This also warms the suite's cache."""
    plan = make_plan(spec)
    setting = plan.settings[0]
    trial = PreparedPlan(plan, lambda _: None).trial(setting.methods[0], setting.streams[0], "float32", is_search=False)
    arrays = {}
    for split in ("train", "validation", "test"):
        tasks = [stream_of(trial).images(task, split) for task in range(len(trial.tasks))]
        images = sum(tasks[1:], tasks[0])
        arrays |= {f"{split}_pixels": images.pixels(torch.arange(len(images))), f"{split}_labels": images.labels}
    np.savez(target, **{name: values.numpy() for name, values in arrays.items()})
    return target


def ours(spec: Path, out: Path, flags: list[str], **overrides: object) -> Result:
    sets = [word for key, value in overrides.items() for word in ("--set", f"{key}={json.dumps(value)}")]
    seconds = cil_bench("run", spec, "--out", out, *sets, *flags).seconds
    accuracies = pd.read_csv(out / "results.csv").set_index(["method", "seed"]).final_acc.to_dict()
    shutil.rmtree(out)
    return Result(seconds, accuracies)


def print_times(measure: str, own: dict[str, Result], peers: dict[str, Result]) -> None:
    print_header([measure, "Time", "Final accuracy", *(f"Against {name}" for name in own)])
    for name, result in (own | peers).items():
        ratios = [f"{result.seconds / one.seconds:.2f}×" if name in peers else "" for one in own.values()]
        print_row(name, f"{result.seconds:.0f} s", f"{fmean(result.accuracies.values()):.3f}", *ratios)
    print()
    for name, result in (own | peers).items():
        print(
            f"{name}: " + ", ".join(f"{method} {seed} {acc:.3f}" for (method, seed), acc in result.accuracies.items())
        )
    print()


def cifar(scratch: Path, part: str, arguments: argparse.Namespace, flags: list[str]) -> None:
    spec = SPECS / "studies" / "cifar-20.yaml"
    data = export(spec, scratch / "cifar.npz")
    peers = {} if arguments.no_plain else {"plain loop": Peer(sys.executable, "plain_loop.py", data, arguments.epochs)}
    if arguments.avalanche:
        peers["Avalanche"] = Peer(arguments.avalanche, "avalanche_loop.py", data, arguments.epochs)
    peers |= {name: Peer(sys.executable, script, data, arguments.epochs) for name, script in arguments.peer}
    settings = {"train.epochs": arguments.epochs, "train.schedule": "cosine", "train.patience": None, "figures": False}
    if part == "trial":
        settings |= {"methods": [ONE_TRIAL[0]], "seeds": [ONE_TRIAL[1]], "resources": {"cpus": THREADS}}
        theirs = {name: peer.job(*ONE_TRIAL) for name, peer in peers.items()}
    else:
        settings |= {"methods": arguments.methods, "seeds": SEEDS}
        settings |= {"resources": {"gpus": "pack"}} if DEVICE == "cuda" else {}
        theirs = {name: peer.table(arguments.methods, arguments.at_once) for name, peer in peers.items()}
    own = {way: ours(spec, scratch / "out", flags, **settings, **WAYS[way]) for way in arguments.ways}
    print_times(f"{part.capitalize()}, {arguments.epochs} epochs", own, theirs)


def birds(scratch: Path, flags: list[str]) -> None:
    spec = SPECS / "studies" / "birds-20.yaml"
    epochs = make_plan(spec).settings[0].methods[0].train.epochs
    plain = Peer(sys.executable, "plain_icicle.py", export(spec, scratch / "birds.npz"), epochs).job("icicle", 0)
    # The plain loop has the paper's three parts, on ProtoPNet's head.
    parts = {
        "interpretability_regulariser": {},
        "prototype_initialisation": {"start": "proximity"},
        "bias_compensation": {},
    }
    method = {"use": "finetune", "label": "icicle", "head": "protopnet", "parts": parts}
    own = ours(spec, scratch / "out", flags, methods=[method], seeds=[0], search=None, resources={"cpus": THREADS})
    print_times("ICICLE", {"cil-bench": own}, {"plain loop": plain})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["trial", "table", "birds"])
    parser.add_argument("--epochs", type=int, default=2, help="for each task of cifar-20")
    parser.add_argument("--ways", nargs="*", choices=WAYS, default=["float32"], help="in which cil-bench runs")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="of the table")
    parser.add_argument("--avalanche", metavar="PYTHON", help="the Python of an environment with avalanche-lib")
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "SCRIPT"), help="your own")
    parser.add_argument("--no-plain", action="store_true", help="leave the plain loop out")
    parser.add_argument("--at-once", type=int, default=2, help="how many of a peer's trials run side by side")
    parser.add_argument("--inline", action="store_true", help="for a machine without Ray and MLflow")
    options = parser.parse_args()
    print_hardware()
    if DEVICE == "cuda":
        print(torch.cuda.get_device_name(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "birds":
            birds(Path(folder), INLINE * options.inline)
        else:
            cifar(Path(folder), options.part, options, INLINE * options.inline)
