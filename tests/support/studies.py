"""Tiny studies on generated images, and ways to run them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from rich.console import Console
from typer.testing import CliRunner

from cil_bench.cli import app
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.schedule.executors.inline import InlineExecutor
from cil_bench.schedule.method_trials import trials_by_method
from cil_bench.schedule.progress import Progress
from cil_bench.schedule.run_jobs import leased_storage, train_remaining
from cil_bench.spec.reading.document import merge
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.folder import OutputFolder
from cil_bench.store.spec_files import make_plan

ROOT = Path(__file__).parents[2]
TRIPWIRES = str(Path(__file__).with_name("tripwires.py"))
MEDDLERS = str(Path(__file__).with_name("meddlers.py"))
RESEARCHER = str(Path(__file__).with_name("researcher.py"))
INLINE = ("--executor", "inline", "--tracking-uri", "none")
QUICK_OPTIONS = {
    "protopnet": {"depth": 8, "prototypes_per_class": 2},
    "protopnet_plus": {"prototypes_per_class": 2},
    "tesnet": {"depth": 8, "prototypes_per_class": 2},
    "patch_bank": {"prototypes_per_class": 3},
    "patch_replay": {"components": 3},
    "last_layer": {"iterations": 20},
    "random_ridge": {"width": 32},
    "analytic_ridge": {"width": 32},
    "head_retraining": {"epochs": 2, "samples": 8},
    "dual_memory": {"per_class": 2, "stable_rate": 0.5},
    "memory_only": {"per_class": 3},
    "learned_drift": {"first_iterations": 5, "stage_iterations": 3},
    "rehearsal": {"per_class": 2},
    "rotations": {"per_image": 1},
    "bottleneck": {"width": 4},
    "head_rebalancing": {"epochs": 2},
    "gaussian_transport": {"samples": 50},
    "solved_drift": {"units": 16},
    "gradient_projection": {"per_class": 2},
    "gradient_constraints": {"per_class": 2},
}


def write_images(root, classes="abcdef", train=8, test=5, size=8):
    """Each class is a pattern of its own plus noise, so it can be learned and no two images are equal."""
    random = np.random.default_rng(0)
    for name in classes:
        pattern = np.kron(random.integers(40, 215, (2, 2, 3)), np.ones((size // 2, size // 2, 1)))
        for split, count in (("train", train), ("test", test)):
            (root / split / name).mkdir(parents=True)
            for number in range(count):
                pixels = (pattern + random.normal(0, 30, pattern.shape)).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).save(root / split / name / f"{number}.png")
    return root


class Study:
    def __init__(self, folder, images):
        self.folder, self.spec, self.out = folder, folder / "spec.yaml", folder / "out"
        self.defaults = {
            "name": "tiny",
            "dataset": {"name": "folder", "root": str(images), "image_size": 8, "validation": 0.25, "hold_out": True},
            "scenario": {"tasks": 3, "order": "sorted"},
            "backbone": {"name": "resnet8"},
            "train": {"epochs": 2, "repeats": 1, "batch_size": 8, "precision": "float32"},
            "resources": {"gpus": 0},
            "extends": str(folder / "quick.yaml"),
            "methods": ["finetune"],
            "figures": False,
        }
        folder.mkdir(exist_ok=True)
        # In a file of their own, since a spec may inherit options for parts that none of its methods has.
        (folder / "quick.yaml").write_text(yaml.safe_dump({"options": QUICK_OPTIONS}))
        self.write()

    def write(self, **values):
        self.spec.write_text(yaml.safe_dump(merge(self.defaults, values), sort_keys=False))
        return self

    def run(self, *arguments, status=0):
        return cli("run", self.spec, "--out", self.out, *INLINE, *arguments, status=status)

    def train(self, until=None, may_fail=False):
        """The training of `run` without its reports. `until` is the task and epoch after which Ctrl-C is pressed."""
        plan, folder = make_plan(self.spec), OutputFolder(self.out)
        prepared, share = PreparedPlan(plan, lambda _: None), plan.spec.checkpoints.share_first_task
        with folder.claimed() as manifest, leased_storage(plan, folder, manifest.id) as storage:

            def save(rows, candidates):
                folder.save_manifest(manifest.model_copy(update={"rows": rows, "candidates": candidates}))

            methods = trials_by_method(prepared, folder, "float32", manifest)
            progress = Progress(Console(quiet=True), share)
            coordinator = Coordinator(methods, folder, storage, progress, share, lambda *_: None, save)
            if until:
                coordinator.report = interrupting(coordinator.report, *until)
            with pytest.raises(KeyboardInterrupt) if until else nullcontext():
                train_remaining(prepared, coordinator, InlineExecutor(plan), storage)
            save(coordinator.rows(), coordinator.candidates())
        failures = [record.failure for record in self.records().values() if record and record.failure]
        assert may_fail or not failures, failures[0].traceback
        return self

    def records(self):
        folder = OutputFolder(self.out)
        return {(row.method, row.seed): folder.record(row.key) for row in folder.manifest().rows}

    def run_with_mlflow(self, empty_store, *arguments):
        if not (self.out / "mlflow.db").exists():
            (self.out / "trials").mkdir(parents=True, exist_ok=True)
            shutil.copy(empty_store, self.out)
        return cli("run", self.spec, "--out", self.out, "--executor", "inline", *arguments)

    def start(self, *arguments, **options):
        return process("run", self.spec, "--out", self.out, *arguments, **options)

    def table(self, name="results"):
        return pd.read_csv(self.out / f"{name}.csv")

    def trials(self):
        plan = make_plan(self.spec)
        prepared, setting = PreparedPlan(plan, lambda _: None), plan.settings[0]
        return [
            prepared.trial(method, setting.streams_of(method)[0], "float32", is_search=False)
            for method in setting.methods
        ]

    def numbers(self):
        """Every count, IoU, drift and epoch's loss: equal only if the trainings were."""
        records = self.records()
        assert all(record.is_finished or record.failure for record in records.values())
        return {
            name: [(step.tasks, step.losses, step.drift, step.confusion, step.flops) for step in record.steps]
            for name, record in records.items()
        }

    def runs(self, uri=None):
        """The MLflow client, and the study's runs."""
        from mlflow import MlflowClient

        from cil_bench.tracking.environment import local_uri

        client = MlflowClient(uri or local_uri(self.out))
        query = f"tags.`cil_bench.study` = '{OutputFolder(self.out).manifest().id}'"
        return client, client.search_runs([client.get_experiment_by_name("tiny").experiment_id], query)


def interrupting(report, task, epoch):
    """Presses Ctrl-C right after this epoch."""

    def reporting(*arguments):
        report(*arguments)
        if (arguments[-1].task + 1, arguments[-1].epoch) == (task, epoch):
            raise KeyboardInterrupt

    return reporting


def run_until(study, monkeypatch, task, epoch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(Coordinator, "report", interrupting(Coordinator.report, task, epoch))
        study.run(*arguments, status=130)


def cli(*arguments, status=0, typed=None):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@contextmanager
def process(*arguments, **options):
    """The real command, in a process group of its own as in a terminal."""
    command = [sys.executable, "-m", "cil_bench", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A test run in the background would hand down a SIGINT that is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, start_new_session=True, **pipes, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def finish(child, status=0):
    output = child.communicate(timeout=240)[0]
    assert child.returncode == status, output
    assert "Traceback" not in output, output
    return output


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_alive(pid):
    with suppress(OSError):
        os.kill(pid, 0)
        return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout[:1] not in b"Z"
    return False
