"""The time to the first training step, and to run a finished study again, as multiples of `import torch, timm`.

Its argument is the number of rounds, whose median is taken.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measuring import cil_bench, noise_spec, print_hardware, print_header, print_row, timed

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3


def first_step(spec: Path, out: Path, *flags: str) -> float:
    """A little too long: the first task is a single step, and this is the time until it has been scored."""
    started = time.time()
    cil_bench("run", spec, "--out", out, *flags)
    task = json.loads(next(out.glob("trials/*.json")).read_text())["steps"][0]
    return task["finished_at"] - started


if __name__ == "__main__":
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"scenario": {"tasks": 2}, "train": {"epochs": 1}, "methods": ["lwf"], "resources": {"gpus": 0}}
        spec, inline = noise_spec(Path(scratch), 4, 4, 32, **settings), ["--executor", "inline"]
        cil_bench("run", spec, "--out", Path(scratch, "warm"), *inline)
        rounds = [
            {
                "`import torch, timm`": timed(sys.executable, "-c", "import torch, timm").seconds,
                "To the first step": first_step(spec, Path(scratch, str(number))),
                "To the first step, inline": first_step(spec, Path(scratch, f"inline-{number}"), *inline),
                "A finished study again": cil_bench("run", spec, "--out", Path(scratch, str(number))).seconds,
            }
            for number in range(ROUNDS)
        ]
    typical = {name: median(times[name] for times in rounds) for name in rounds[0]}
    print_header(["Measure", "Time", "Multiple"])
    for name, seconds in typical.items():
        print_row(name, f"{seconds:.1f} s", f"{seconds / typical['`import torch, timm`']:.2f}")
