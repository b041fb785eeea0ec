"""Runs studies on the stand-in for a GPU, and says what CUDA refuses."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

from cil_bench.commands.check.stand_in import DEVICE, StandIn
from cil_bench.training.loop import TaskTraining
from cil_bench.worker import trial_run

STEP_CALLS = Path(__file__).parents[1] / "golden" / "step_calls.json"


def on(device, *shape):
    return torch.ones(shape, device=device)


def assigned(target, index, value):
    target[index] = value


# The CUDA tests hold these two tables against a real GPU.
REFUSED = {
    "adding": lambda gpu: on(gpu, 2) + on("cpu", 2),
    "adding to a view": lambda gpu: on(gpu, 2, 2).T[0] + on("cpu", 2),
    "joining": lambda gpu: torch.cat([on(gpu, 2), on("cpu", 2)]),
    "stacking a number": lambda gpu: torch.stack([on(gpu), on("cpu")]),
    "a layer left behind": lambda gpu: torch.nn.Linear(2, 2)(on(gpu, 1, 2)),
    "an input left behind": lambda gpu: torch.nn.Linear(2, 2).to(gpu)(on("cpu", 1, 2)),
    "a gradient": lambda gpu: torch.autograd.grad((x := on(gpu, 2).requires_grad_()).sum(), x)[0] * on("cpu", 2),
    "indexing the CPU": lambda gpu: on("cpu", 2)[on(gpu, 2).long()],
    "assigning by an index": lambda gpu: assigned(on(gpu, 3), torch.arange(2, device=gpu), on("cpu", 2)),
    "numpy": lambda gpu: on(gpu, 2).numpy(),
    "a generator": lambda gpu: torch.rand(2, device=gpu, generator=torch.Generator()),
    "a generator in place": lambda gpu: on(gpu, 2).normal_(generator=torch.Generator()),
}
ALLOWED = {
    "a number": lambda gpu: on(gpu, 2) * on("cpu"),
    "indexing by the CPU": lambda gpu: on(gpu, 2)[torch.arange(2)] + on(gpu, 2),
    "assigning a slice": lambda gpu: assigned(on(gpu, 3), slice(2), on("cpu", 2)),
    "copying": lambda gpu: on("cpu", 2).copy_(on(gpu, 2)).numpy(),
    "coming back": lambda gpu: on(gpu, 2).cpu().numpy(),
    "following": lambda gpu: on("cpu", 2).to(x := on(gpu, 2)) + torch.zeros_like(x) + x.new_ones(2),
    "the original": lambda gpu: ((x := on("cpu", 2)).to(gpu), x.numpy()),
}


@contextmanager
def trials_on_the_stand_in(device=DEVICE):
    """Yields each training step's calls and waits. An epoch's first may copy the images over, and is left out."""
    costs, steps = [], TaskTraining._steps

    def counting(*arguments):
        calls = waits = None
        for step in steps(*arguments):
            yield step
            if calls is not None:
                costs.append((stand_in.calls - calls, stand_in.waits[waits:]))
            calls, waits = stand_in.calls, len(stand_in.waits)

    with pytest.MonkeyPatch.context() as patch, StandIn(device) as stand_in:
        patch.setattr(trial_run, "training_device", lambda use_gpu: device)
        patch.setattr(trial_run, "device_name", lambda device: "stand-in")
        patch.setattr(TaskTraining, "_steps", counting)
        yield costs


def pinned_calls():
    return json.loads(STEP_CALLS.read_text())


def pin_calls(method, calls):
    STEP_CALLS.write_text(json.dumps(pinned_calls() | {method: calls}, indent=1, sort_keys=True) + "\n")
