"""How time and memory grow with ten times the images, classes or tasks; and how soon the quick commands answer."""

import sys
import tempfile
from pathlib import Path

from measuring import SPECS, cil_bench, noise_spec, print_hardware, print_header, print_row, timed

# The first spec pays for the imports, and the second is timed.
COMMAND = """import sys, time, cil_bench
for spec in sys.argv[1:]:
    started = time.perf_counter()
    cil_bench.run(spec, spec + ".out", overrides={"figures": False}, executor="inline", tracking_uri="none")
print(time.perf_counter() - started)"""
CASES = {
    "Base": {"classes": 4, "images": 50, "tasks": 2},
    "10× images": {"classes": 4, "images": 500, "tasks": 2},
    "10× classes": {"classes": 40, "images": 50, "tasks": 2},
    "10× tasks": {"classes": 40, "images": 50, "tasks": 20},
}


def measure(folder: Path, classes: int, images: int, tasks: int) -> tuple[float, float, float]:
    """The images that pass through a network, the seconds after start-up, and the peak megabytes."""
    settings = {"scenario": {"tasks": tasks}, "train": {"epochs": 2}, "methods": ["lwf"], "resources": {"gpus": 0}}
    spec = noise_spec(folder, classes, images, 32, **settings)
    warm_up = noise_spec(folder / "warm-up", 2, 2, 32, **settings | {"scenario": {"tasks": 2}})
    run = timed(sys.executable, "-P", "-c", COMMAND, warm_up, spec)
    # In forward passes: a training step is three, the teacher one more, and every step scores all tasks so far.
    per_task = classes * images / tasks
    work = 2 * 0.9 * per_task * (4 * tasks - 1) + per_task / 5 * tasks * (tasks + 1) / 2
    return work, float(run.output.split()[-1]), max(run.megabytes)


if __name__ == "__main__":
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: measure(Path(scratch) / str(n), **case) for n, (name, case) in enumerate(CASES.items())}
    print_header(["Case", "Work", "Time after start-up", "Peak memory"])
    base_work, base_seconds, _ = results["Base"]
    for name, (work, seconds, megabytes) in results.items():
        relative = f"{seconds:.1f} s, {seconds / base_seconds:.1f}×"
        print_row(name, f"{work / base_work:.1f}×", relative, f"{megabytes:.0f} MB")
    print()
    print_header(["Command", "Best of five"])
    for arguments in (["--help"], ["validate", SPECS / "quickstart.yaml"]):
        print_row(f"`{arguments[0]}`", f"{min(cil_bench(*arguments).seconds for _ in range(5)):.2f} s")
