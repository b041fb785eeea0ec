"""Where one trial's time goes. It runs a spec's first method and seed in this process, without its search."""

import argparse
import cProfile
import pstats
import tempfile
from pathlib import Path

from measuring import SPECS, print_hardware, print_header, print_row
from rich.console import Console

from cil_bench.commands.run.study import RunOptions, run_study
from cil_bench.store.spec_files import make_plan

# By file and function. None of them calls another, so their times add up.
STAGES = {
    "Backward pass": [("_tensor.py", "backward")],
    "Backbone, trained stages: student, teacher and evaluation": [("network.py", "feature_map")],
    "Backbone, frozen stages": [("network.py", "trunk")],
    "Head": [("patch_matching.py", "forward"), ("embedding.py", "forward")],
    "Optimiser": [("adam.py", "step"), ("sgd.py", "step")],
    "Reading and augmenting batches": [("feeder.py", "_images")],
    "IoU and its chance level": [("evaluator.py", "_compare")],
    "Checkpoints": [("checkpoints.py", "_save"), ("source_images.py", "save_source_images")],
    "Building networks": [("learner.py", "__init__")],
    "Fitting drift models": [("fusion.py", "_fit")],
    "Drawing figures": [("figures.py", "write_figures")],
}


def measure(spec: Path, overrides: list[str]) -> None:
    plan = make_plan(spec, ["search.trials=0", "seeds=[0]", *overrides])
    del plan.settings[1:], plan.settings[0].methods[1:]
    with tempfile.TemporaryDirectory() as out, cProfile.Profile() as profile:
        run_study(plan, RunOptions(Path(out), "inline", tracking_uri="none"), Console(quiet=True))
    stats = pstats.Stats(profile)
    shares = {
        stage: sum(entry[3] for (file, _, name), entry in stats.stats.items() if (Path(file).name, name) in functions)
        / stats.total_tt
        for stage, functions in STAGES.items()
    }
    print_header([f"{plan.settings[0].methods[0].label} on {plan.spec.name}, {stats.total_tt:.0f} s", "Share"])
    for stage, share in (shares | {"Imports and the rest": 1 - sum(shares.values())}).items():
        print_row(stage, f"{share:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path, nargs="?", default=SPECS / "studies" / "birds-20.yaml")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    print_hardware()
    measure(arguments.spec, arguments.set)
