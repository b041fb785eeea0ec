"""Every recipe's losses and accuracies on a tiny seeded stream, pinned in `tests/golden/values.json`.

`scripts/golden` runs this file to record them. It refuses a changed value whose versions are unchanged.
"""

import json
import math
import os
import sys
import tempfile
from pathlib import Path

import cil_bench
from support.recipes import ICICLE_ON_PROTOPNET, RECIPES, entry
from support.studies import QUICK_OPTIONS, write_images

FILE = Path(__file__).parents[1] / "golden" / "values.json"
TEST_IMAGES = 20
# CPUs and kernels round differently. That moves a loss a little, and can tip one image over a boundary.
LOSS_TOLERANCE = {"rel_tol": 5e-3, "abs_tol": 2e-5}
IMAGES_TOLERANCE = 1
SPREAD_TOLERANCE = 0.02
# The paths that no recipe takes by default.
VARIANTS = {
    "icarl with softmax": {"use": "icarl", "parts": {"cross_entropy": {"form": "softmax"}}},
    "lwm on tesnet": {"use": "lwm", "head": "tesnet", "parts": {"last_layer": {}}},
    "drift_fusion as vae": {"use": "drift_fusion", "parts": {"learned_drift": {"form": "vae"}}},
    "icicle_plus on protopnet": ICICLE_ON_PROTOPNET,
    "icicle_plus+drift_fusion": {"use": ["icicle_plus", "drift_fusion"]},
    "augmented lwf": {
        "use": "lwf",
        "train": {"epochs": 2, "batch_size": 8, "augment": {"crop_padding": 1, "brightness": 0.2, "rotation": 10}},
    },
}


def methods():
    return {name: entry(name) for name in RECIPES} | VARIANTS


def measure(folder, chosen=None, options=QUICK_OPTIONS):
    """For each method: its versions, its named losses by task and step, its accuracies and its scores' spread."""
    images = write_images(folder / "images", test=TEST_IMAGES)
    spec = {
        "dataset": {"name": "folder", "root": images, "image_size": 8, "validation": 0.25, "hold_out": True},
        "scenario": {"tasks": 3},
        "backbone": {"name": "resnet8", "frozen": ["conv1", "bn1"]},
        # An epoch is one step. Adam would turn rounding in a gradient near 0 into a whole step.
        "train": {"epochs": 4, "repeats": 1, "batch_size": 32, "optimizer": "sgd", "lr": 0.003, "precision": "float32"},
        "options": options,
        "methods": [method | {"label": label} for label, method in (chosen or methods()).items()],
        "plugins": [str(Path(__file__).with_name("golden_metric.py"))],
        "resources": {"gpus": 0},
        "figures": False,
    }
    results = cil_bench.run(spec, folder / "out", executor="inline", tracking_uri="none").results
    assert set(results.status) == {"finished"}, results.error.dropna().tolist()
    records = {row.method: folder / "out" / "trials" / f"{row.key}.json" for row in results.itertuples()}
    return {label: _values(json.loads(file.read_text())) for label, file in records.items()}


def _values(record):
    trial, steps = record["trial"], record["steps"]
    versions = {component["name"]: component["version"] for component in [trial["head"], *trial["parts"]]}
    return {
        "versions": {"engine": trial["engine"], **versions},
        "losses": [
            [{name: float(f"{value:.6g}") for name, value in losses.items()} for losses in step["losses"]]
            for step in steps
        ],
        "correct": [[sum(task["correct"]) for task in step["tasks"]] for step in steps],
        "spreads": [float(f"{step['metrics']['spread']['value']:.6g}") for step in steps],
    }


def differences(found, pinned):
    """What differs by more than another CPU could explain."""
    losses, pinned_losses = (
        {
            f"the {name} loss of task {task}, step {step}": value
            for task, steps in enumerate(values["losses"], 1)
            for step, named in enumerate(steps, 1)
            for name, value in named.items()
        }
        for values in (found, pinned)
    )
    for name in pinned_losses | losses:
        now, then = losses.get(name, math.nan), pinned_losses.get(name, math.nan)
        if not math.isclose(now, then, **LOSS_TOLERANCE):
            yield f"{name} was {then} and is {now}"
    for step, rows in enumerate(zip(found["correct"], pinned["correct"], strict=True), 1):
        for task, (now, then) in enumerate(zip(*rows, strict=True), 1):
            if abs(now - then) > IMAGES_TOLERANCE:
                yield f"task {task} had {then} images right after task {step}, and has {now}"
    for step, (now, then) in enumerate(zip(found["spreads"], pinned["spreads"], strict=True), 1):
        if not math.isclose(now, then, rel_tol=SPREAD_TOLERANCE):
            yield f"the scores' spread after task {step} was {then} and is {now}"


def updated(pinned, found):
    """The values to pin, and the changes that are refused. Values within the tolerance stay as they are."""
    kept, refused = {}, []
    for label, values in found.items():
        same_versions = label in pinned and pinned[label]["versions"] == values["versions"]
        kept[label] = pinned[label] if same_versions else values
        if same_versions and (change := next(differences(values, pinned[label]), None)):
            refused.append(f"{label}: {change}")
    return kept, refused


def _write(file, values):
    lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in sorted(values.items()))
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def pinned_values():
    return json.loads(FILE.read_text()) if FILE.exists() else {}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CIL_BENCH_CACHE"] = scratch
        kept, refused = updated(pinned_values(), measure(Path(scratch)))
    if refused:
        sys.exit("\n".join(["Raise the `version` of what changed these, or ENGINE_VERSION:", *refused]))
    _write(FILE, kept)
