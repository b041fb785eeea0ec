"""What scheduling and tracking cost: many tiny trials through Ray Tune and MLflow."""

import argparse
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd
from measuring import CORES, cil_bench, noise_spec, print_hardware, print_header, print_row

from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.spec_files import make_plan


def measure(trials: int, folder: Path) -> None:
    settings = {"scenario": {"tasks": 1}, "train": {"epochs": 1}, "methods": ["finetune"], "resources": {"gpus": 0}}
    spec = noise_spec(folder, classes=2, images=4, size=8, seeds=list(range(trials)), **settings)
    # Decoding would import torch into the driver, and hide what the trials cost it.
    PreparedPlan(make_plan(spec), lambda _: None)
    timing = cil_bench("run", spec, "--out", folder / "out")
    training = pd.read_csv(folder / "out" / "results.csv").train_seconds.sum()
    with closing(sqlite3.connect(folder / "out" / "mlflow.db")) as store:
        (runs,) = store.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED' AND name LIKE '%seed%'").fetchone()
    print_row(
        trials,
        f"{timing.seconds:.0f} s",
        f"{(timing.seconds * CORES - training) / trials:.2f} s",
        f"{max(timing.megabytes):.0f} MB",
        pd.read_csv(folder / "out" / "leaderboard" / "leaderboard.csv").seeds.sum(),
        runs,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int, nargs="*", default=[100, 1000])
    print_hardware()
    print_header(["Trials", "Time", "Overhead a trial", "Driver's peak", "On the leaderboard", "In MLflow"])
    for count in parser.parse_args().trials:
        with tempfile.TemporaryDirectory() as scratch:
            measure(count, Path(scratch))
