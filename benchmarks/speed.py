"""The time from command to result, against a plain PyTorch loop and Avalanche. It needs $CIL_DATA.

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
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd
import torch
from measuring import CORES, SPECS, cil_bench, print_hardware, print_header, print_row, timed

from cil_bench.data.stream import task_images
from cil_bench.files import cache_folder
from cil_bench.plan.planner import make_plan
from cil_bench.store.preparation import PreparedPlan

PEERS = Path(__file__).parent / "peers"
METHODS, SEEDS = ["finetune", "lwf", "ewc", "replay"], [0, 1]
ONE_TRIAL = ("lwf", 0)
INLINE = ["--executor", "inline", "--tracking-uri", "none"]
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

    def two_at_a_time(self, seeds: list[int]) -> float:
        # The longest first, as the suite does it.
        jobs = itertools.product(["ewc", "lwf", "replay", "finetune"], seeds)
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda job: self.job(*job, threads=min(max(CORES // 2, 1), THREADS)), jobs))
        return time.perf_counter() - started


def export(spec: Path, target: Path) -> Path:
    """The spec's images for the peers. This also warms the suite's cache."""
    plan = make_plan(spec)
    setting = plan.settings[0]
    trial = PreparedPlan(plan, lambda _: None).trial(setting.methods[0], setting.streams[0], "float32", is_search=False)
    arrays = {}
    for split in ("train", "validation", "test"):
        tasks = [task_images(trial, task, split, cache_folder().joinpath) for task in range(len(trial.tasks))]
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


def print_times(measure: str, own: Result, seconds: dict[str, float]) -> None:
    for name, taken in seconds.items():
        print_row(measure, name, f"{taken:.0f} s", f"{own.seconds:.0f} s", f"{taken / own.seconds:.2f}×")


def cifar(scratch: Path, arguments: argparse.Namespace, flags: list[str]) -> dict[str, list[Result]]:
    spec = SPECS / "cifar-20.yaml"
    data = export(spec, scratch / "cifar.npz")
    peers = {"plain loop": Peer(sys.executable, "plain_loop.py", data, arguments.epochs)}
    if arguments.avalanche:
        peers["Avalanche"] = Peer(arguments.avalanche, "avalanche_loop.py", data, arguments.epochs)
    peers |= {name: Peer(sys.executable, script, data, arguments.epochs) for name, script in arguments.peer}
    settings = {"train.epochs": arguments.epochs, "train.schedule": "cosine", "train.patience": None, "figures": False}

    alone = settings | {"methods": [ONE_TRIAL[0]], "resources": {"cpus": THREADS}}
    ways = {"One trial": flags, "One trial, inline": INLINE}
    rounds = [
        {name: peer.job(*ONE_TRIAL) for name, peer in peers.items()}
        | {title: ours(spec, scratch / "out", how, **alone) for title, how in ways.items()}
        for _ in range(arguments.rounds)
    ]
    typical = {name: replace(job, seconds=median(r[name].seconds for r in rounds)) for name, job in rounds[0].items()}
    for title in ways:
        print_times(title, typical[title], {name: typical[name].seconds for name in peers})

    jobs = {name: {ONE_TRIAL: typical[name]} for name in peers}
    peer_seeds = SEEDS[: arguments.peer_seeds]
    for seed, method in itertools.product(peer_seeds, METHODS):
        for name, peer in peers.items():
            jobs[name][method, seed] = jobs[name].get((method, seed)) or peer.job(method, seed)
        if (method, seed) == ONE_TRIAL:
            shares = {"gpus": 1 / 8} if DEVICE == "cuda" else {}
            table = ours(spec, scratch / "out", flags, methods=METHODS, seeds=SEEDS, resources=shares, **settings)
    scale = len(SEEDS) / len(peer_seeds)
    print_times("Table", table, {name: scale * sum(job.seconds for job in jobs[name].values()) for name in peers})
    for name in arguments.two_at_a_time or peers:
        print_times("Table", table, {f"{name}, two at a time": scale * peers[name].two_at_a_time(peer_seeds)})
    return {"cil-bench": [table]} | {name: list(results.values()) for name, results in jobs.items()}


def birds(scratch: Path, flags: list[str]) -> dict[str, list[Result]]:
    spec = SPECS / "birds-20.yaml"
    epochs = make_plan(spec).settings[0].methods[0].train.epochs
    plain = Peer(sys.executable, "plain_icicle.py", export(spec, scratch / "birds.npz"), epochs).job("icicle", 0)
    own = ours(spec, scratch / "out", flags, methods=["icicle"], seeds=[0], search=None, resources={"cpus": THREADS})
    print_times("ICICLE", own, {"plain loop": plain.seconds})
    return {"cil-bench": [own], "plain loop": [plain]}


def print_accuracies(contenders: dict[str, list[Result]]) -> None:
    known = {name: {k: v for job in jobs for k, v in job.accuracies.items()} for name, jobs in contenders.items()}
    print()
    print_header(["Final accuracy by seed", *known])
    for method in dict.fromkeys(method for method, _ in known["cil-bench"]):
        seeds = [[accuracy for (of, _), accuracy in found.items() if of == method] for found in known.values()]
        print_row(method, *(", ".join(f"{accuracy:.3f}" for accuracy in values) for values in seeds))
    print_row("mean", *(f"{fmean(found.values()):.3f}" for found in known.values()))
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["cifar", "birds"], help="cifar, birds or both")
    parser.add_argument("--epochs", type=int, default=1, help="for each task of cifar-20")
    parser.add_argument("--avalanche", metavar="PYTHON", help="the Python of an environment with avalanche-lib")
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "SCRIPT"), help="your own")
    parser.add_argument("--rounds", type=int, default=3, help="of the single trial, whose median time is taken")
    parser.add_argument("--two-at-a-time", nargs="+", metavar="NAME", help="the peers to run so; by default all")
    parser.add_argument("--peer-seeds", type=int, choices=[1, 2], default=2, help="1 doubles one seed's time")
    parser.add_argument("--inline", action="store_true", help="for a machine without Ray and MLflow")
    parser.add_argument("--untracked", action="store_true", help="for a machine without MLflow")
    options = parser.parse_args()
    run_flags = INLINE if options.inline else ["--tracking-uri", "none"] * options.untracked
    print_hardware()
    if DEVICE == "cuda":
        print(torch.cuda.get_device_name(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            print_header(["Measure", "Against", "Its time", "cil-bench", "Ratio"])
            print_accuracies(
                cifar(Path(folder), options, run_flags) if part == "cifar" else birds(Path(folder), run_flags)
            )
