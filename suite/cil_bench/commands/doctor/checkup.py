"""Tries this machine: what it has, whether it trains correctly, and in which precision it does so fastest."""

import os
import platform
import shutil
import sys
import time
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

import torch
from rich.filesize import decimal

from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder
from cil_bench.base.locks import has_flock
from cil_bench.base.placement import APPLE_GPU
from cil_bench.commands.check.tiny_run import BETWEEN, WITHIN, TinyRun
from cil_bench.commands.check.tiny_trials import tiny_trials
from cil_bench.networks.encoder import Encoder
from cil_bench.schedule.executors.ray_environment import usable_cores
from cil_bench.spec.schema import Backbone
from cil_bench.spec.training import Train
from cil_bench.spec.trial import Trial
from cil_bench.store.cache import contents
from cil_bench.training.torch_settings import restoring_torch_settings
from cil_bench.worker.code_version import code_version
from cil_bench.worker.devices import set_gpu_arithmetic, training_device
from cil_bench.worker.hardware import gpu_count, inspect_hardware, note_on_apple_gpu, refuse_unusable_gpu

# Sums are ordered otherwise on a GPU. A few steps of SGD enlarge that to far less than this.
AGREEMENT = 0.01
_LIBRARIES = ("torch", "torchvision", "timm", "ray", "mlflow", "s3fs")
_CPU = torch.device("cpu")
_SECONDS_PER_PRECISION = 1.5


class _FaultError(Exception):
    """A check raises this when it finds a fault. Its text is the whole message to the user."""


def examine_machine(findings: dict[str, str], faults: list[str]) -> None:
    """Runs every check, and adds what each finds to `findings` or `faults`. One that fails does not stop the rest."""
    checks: dict[str, Callable[[], str]] = {
        "Versions": _versions,
        "Devices": _devices,
        "Cache": _cache,
        "CPU and GPU": _agreement,
        "Resuming": _resuming,
        "Precision": _precision,
    }
    threads = torch.get_num_threads()
    # A trial has one thread by default.
    torch.set_num_threads(1)
    for title, check in checks.items():
        try:
            with restoring_torch_settings():
                findings[title] = check()
        except (_FaultError, InputError) as error:
            faults.append(f"{title}: {error}")
        except Exception as error:
            faults.append(f"{title}: {error!r}")
    torch.set_num_threads(threads)


def _device() -> torch.device:
    """Returns the device on which a trial would train here, set up as for a trial."""
    device = training_device(use_gpu=bool(gpu_count()))
    if device.type == "cuda":
        set_gpu_arithmetic(Train())
    return device


def _versions() -> str:
    versions = [f"cil-bench {code_version()}", f"Python {platform.python_version()}"]
    for library in _LIBRARIES:
        try:
            versions.append(f"{library} {version(library)}")
        except PackageNotFoundError:
            versions.append(f"no {library}")
    return ", ".join(versions)


def _devices() -> str:
    devices = [f"{usable_cores() or os.cpu_count()} cores"]
    if not gpu_count():
        refuse_unusable_gpu()
        devices.append("no GPU")
    if sys.platform == "darwin":
        return "; ".join([*devices, note_on_apple_gpu()])
    for index in range(gpu_count()):
        gpu = torch.cuda.get_device_properties(index)
        devices.append(f"{gpu.name} with {decimal(gpu.total_memory)}, CUDA {torch.version.cuda}")
    return "; ".join(devices)


def _cache() -> str:
    """Says how much the cache holds, how much room it has, and whether it can be written and locked."""
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    held = sum(section.bytes for section in contents.cache_sections() if section.name in contents.KINDS)
    if not os.access(folder, os.W_OK):
        return f"{folder} holds {decimal(held)}, and is read-only, so it serves only studies that need nothing else"
    locks = "" if has_flock(folder) else "; without flock, so hosts that share it may repeat each other's work"
    return f"{folder} holds {decimal(held)}, with {decimal(shutil.disk_usage(folder).free)} free{locks}"


def _tiny_run(device: torch.device, recipe: str = "lwf") -> TinyRun:
    """Returns a run of the recipe on tiny data, which trains in about a second."""
    trials, catalogue = tiny_trials([recipe], [])
    trial: Trial = trials[recipe]
    # Adam would turn a rounding error in a gradient near zero into a whole step.
    train = trial.train.model_copy(update={"optimizer": "sgd", "lr": 0.01})
    return TinyRun(trial.model_copy(update={"train": train}), catalogue, device)


def _agreement() -> str:
    """Checks that two short tasks end on nearly the same scores on the GPU as on the CPU."""
    device = _device()
    if device == _CPU:
        return "not compared, as there is no GPU"
    on_cpu = _tiny_run(_CPU).scores_after(2, BETWEEN)
    on_gpu = _tiny_run(device).scores_after(2, BETWEEN).cpu()
    difference = float((on_gpu - on_cpu).norm() / on_cpu.norm())
    # Written with `not`, this takes NaN for a fault too.
    if not difference <= AGREEMENT:
        raise _FaultError(f"after two short tasks their scores differ by {difference:.1%}.")
    return f"agree after two short tasks, to {difference:.0e}"


def _resuming() -> str:
    """Checks that a run that is resumed inside a task ends on the same scores as one resumed between tasks."""
    device = _device()
    if device.type == APPLE_GPU:
        return "not compared, as runs on Apple's GPU need not repeat exactly"
    # On a GPU, attention has kernels of its own that may differ from run to run. `lora` trains a transformer.
    for recipe in ["lwf"] if device == _CPU else ["lwf", "lora"]:
        run = _tiny_run(device, recipe)
        if not torch.equal(run.scores_after(2, BETWEEN), run.scores_after(2, WITHIN)):
            raise _FaultError(f"a task of {recipe} that is resumed ends on other numbers than one that is not.")
    return f"exact, on the {'CPU' if device == _CPU else 'GPU'}"


def _precision() -> str:
    """Says which precision trains fastest here, and whether `train.precision: auto` chooses it."""
    device = _device()
    if device.type == APPLE_GPU:
        return "float32, as only that is compared with the CPU"
    rates = {name: _images_a_second(device, name == "bfloat16") for name in ("float32", "bfloat16")}
    fastest = max(rates, key=rates.__getitem__)
    automatic = inspect_hardware(device != _CPU).precision
    advice = "as `auto` chooses" if fastest == automatic else f"so set train.precision: {fastest}"
    measured = ", ".join(f"{rate:,.0f} in {name}" for name, rate in rates.items())
    return f"{fastest} is fastest, {advice}. ResNet-32 trains on so many images a second: {measured}"


def _images_a_second(device: torch.device, bfloat16: bool) -> float:
    """Returns how many images a second go forwards and backwards through a ResNet-32."""
    encoder = Encoder(Backbone(name="resnet32"), 32).to(device).to(memory_format=torch.channels_last).train()
    # bfloat16 without hardware for it is so slow that a whole batch would take seconds.
    batch_size = 16 if device == _CPU else 64
    images = torch.rand(batch_size, 3, 32, 32).to(device, memory_format=torch.channels_last)
    ends: list[float] = []
    # The first step chooses the kernels, so the time is counted from its end.
    while len(ends) < 2 or ends[-1] - ends[0] < _SECONDS_PER_PRECISION:
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            loss = encoder.body(images).float().mean()
        loss.backward()
        # Reading the loss waits for a GPU to finish.
        loss.item()
        ends.append(time.perf_counter())
    return len(images) * (len(ends) - 1) / (ends[-1] - ends[0])
