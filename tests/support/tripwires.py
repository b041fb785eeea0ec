"""A user's plug-in file, with parts that misbehave or report on request."""

import os
import time
from pathlib import Path
from typing import Literal

import torch

from cil_bench.api import Part
from cil_bench.plugin import PartOptions, Plugin


class FaultOptions(PartOptions):
    name = "fault"
    implementation = "Fault"
    first_task = False

    kind: Literal["none", "crash", "nan", "memory", "assert"] = "crash"
    only_if: str | None = None


def spoil_the_gpu():
    """As after a device-side assert: every later call in this process fails, and so every later trial."""

    def failing(*_):
        raise torch.AcceleratorError("CUDA error: device-side assert triggered")

    torch.cuda.is_initialized, torch.cuda.synchronize, torch.cuda.get_device_properties = lambda: True, failing, failing
    failing()


class Fault(Part):
    def losses(self, step):
        kind = self.options.kind
        if kind == "none" or (self.options.only_if and not Path(self.options.only_if).exists()):
            return {}
        if kind == "memory":
            raise torch.OutOfMemoryError("CUDA out of memory")
        if kind == "assert":
            spoil_the_gpu()
        if kind == "crash":
            raise ValueError("tripped on purpose")
        return {"poison": step.student.logits.sum() * torch.nan}


class DiaryOptions(PartOptions):
    name = "diary"
    implementation = "Diary"

    folder: str


class Diary(Part):
    """Logs every epoch, and waits in the middle of the second task for as long as `hold` exists."""

    def end_epoch(self, ctx):
        folder = Path(self.options.folder)
        with (folder / "epochs").open("a") as log:
            log.write(f"{ctx.task + 1}.{ctx.epoch}\n")
        if (ctx.task, ctx.epoch) == (1, 2) and (folder / "hold").exists():
            (folder / f"waiting-{os.getpid()}").touch()
            deadline = time.monotonic() + 120
            while (folder / "hold").exists() and time.monotonic() < deadline:
                time.sleep(0.05)


class PlacementOptions(PartOptions):
    name = "placement"
    implementation = "Placement"

    folder: str
    company: int = 1


class Placement(Part):
    """Writes down where it runs, and waits until `company` trials are running at once."""

    def begin_task(self, ctx):
        import ray

        context, folder = ray.get_runtime_context(), Path(self.options.folder)
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        share = context.get_assigned_resources().get("GPU", 0)
        (folder / str(os.getpid())).write_text(f"{context.get_node_id()} {gpus or '-'} {share}")
        deadline = time.monotonic() + 90
        while len(list(folder.iterdir())) < self.options.company:
            assert time.monotonic() < deadline, "the other trials never started"
            time.sleep(0.05)


class ScriptedLossOptions(PartOptions):
    name = "scripted_loss"
    implementation = "ScriptedLoss"

    values: list[float]


class ScriptedLoss(Part):
    """Drowns the validation loss after each epoch in a given value."""

    def losses(self, step):
        if step.ctx.network.training:
            return {}
        return {"script": torch.tensor(1000 * self.options.values[step.ctx.epoch - 1])}


plugin = Plugin(parts=[FaultOptions, DiaryOptions, PlacementOptions, ScriptedLossOptions])
