"""Which share of a study grows faster than its tasks: 20 tasks of 5 classes against 2, for one epoch each."""

import tempfile
from pathlib import Path

from measuring import cil_bench, noise_spec, print_hardware, print_header, print_row

from cil_bench.store.folder import OutputFolder

SETTINGS = {"backbone": "resnet8", "train": {"epochs": 1}, "methods": ["lwf", "icarl", "icicle_plus"], "figures": False}
TASKS = (2, 20)


def measure(spec: Path, tasks: int) -> list[float]:
    """Seconds: in all, in training, in writing checkpoints, and in the rest."""
    out, scenario = spec.parent / str(tasks), f"scenario={{tasks: {tasks}, classes: {5 * tasks}}}"
    seconds = cil_bench("run", spec, "--out", out, "--set", scenario, "--executor", "inline", "--tracking-uri", "none")
    folder = OutputFolder(out)
    steps = [step for row in folder.manifest().rows for step in folder.record(row.key).steps]
    training, saving = (sum(getattr(step, name) for step in steps) for name in ("train_seconds", "checkpoint_seconds"))
    return [seconds.seconds, training, saving, seconds.seconds - training - saving]


if __name__ == "__main__":
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        spec = noise_spec(Path(scratch), 100, 100, 32, scenario={"tasks": 2}, **SETTINGS)
        few, many = (measure(spec, tasks) for tasks in TASKS)
    print_header(["Tasks", "In all", "Training", "Checkpoints", "Start-up, evaluation and reports"])
    for tasks, seconds in zip(TASKS, (few, many), strict=True):
        print_row(str(tasks), *(f"{value:.1f} s" for value in seconds))
    print_row("Ratio", *(f"{after / before:.1f}×" for before, after in zip(few, many, strict=True)))
