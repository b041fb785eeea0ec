"""How long `cil-bench leaderboard` takes on many made-up results: 100 classes in 10 tasks, 20 methods and 5 seeds."""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import print_hardware, print_header, print_row, timed

from cil_bench.evaluation.results import ResultAfterTask, TaskScore
from cil_bench.spec.schema import Backbone
from cil_bench.spec.training import Train
from cil_bench.spec.trial import ClassData, Component, Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record, Row

METHODS, SEEDS, TASKS, CLASSES, EPOCHS = 20, 5, 10, 10, 20
COMMAND = """import sys
from cil_bench.cli import app
app(sys.argv[1:], standalone_mode=False)
print("torch" in sys.modules, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024)"""


def made_up_steps(random: np.random.Generator) -> list[ResultAfterTask]:
    def score() -> TaskScore:
        correct = random.integers(100, size=CLASSES).tolist()
        return TaskScore(images=[100] * CLASSES, correct=correct, correct_task_aware=correct, iou=random.random())

    costs = {"train_seconds": random.random(), "checkpoint_seconds": 0.0, "parameters": 10**6, "stored_bytes": 10**6}
    origin = {"notes": [], "device": "cpu", "code_version": "", "finished_at": 0.0}
    losses = [{"cross_entropy": random.random()}] * EPOCHS
    return [
        ResultAfterTask(tasks=[score() for _ in range(n + 1)], losses=losses, **costs, **origin) for n in range(TASKS)
    ]


def write_study(path: Path, results: int) -> None:
    folder, random, rows = OutputFolder(path), np.random.default_rng(0), []
    histories = [made_up_steps(random) for _ in range(97)]
    classes = [ClassData(name=f"class {n}", train=f"{n:030}", train_images=500, test=f"{n:030}") for n in range(100)]
    data = {
        "tasks": [classes[n::TASKS] for n in range(TASKS)],
        "image_size": 32,
        "validation": 0.1,
        "scored_on": "test",
    }
    network = {"backbone": Backbone(), "weights": None, "head": Component(name="linear", version="1", options={})}
    training = {"parts": [], "first_task_parts": [], "starts_over": None, "threads": 1}
    marks = {"protocol": "", "track": "exemplar_free", "tuning": "not tuned", "reconstruction": False}
    for setting, method, seed in itertools.product(range(results // METHODS // SEEDS), range(METHODS), range(SEEDS)):
        trial = Trial(**data, **network, **training, train=Train(epochs=setting + 1, lr=method + 1.0), seed=seed)
        folder.save_record(Record(trial=trial, steps=histories[len(rows) % len(histories)]))
        rows.append(Row(setting=f"setting {setting}", method=f"method {method}", seed=seed, key=trial.key, **marks))
    folder.save_manifest(Manifest(id="benchmark", name="made up", rows=rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=int, nargs="*", default=[1000, 10_000], help="multiples of 100")
    print_hardware()
    print_header(["Results", "Options", "Time", "Peak memory", "Imports torch"])
    for count in parser.parse_args().results:
        with tempfile.TemporaryDirectory() as scratch:
            write_study(Path(scratch), count)
            for flags in ([], ["--plots", "0"]) if count <= 1000 else ([],):
                timing = timed(sys.executable, "-P", "-c", COMMAND, "leaderboard", scratch, *flags)
                has_torch, megabytes = timing.output.split()[-2:]
                print_row(f"{count:,}", " ".join(flags), f"{timing.seconds:.1f} s", f"{megabytes} MB", has_torch)
