"""Tries this machine: what it has, whether it trains correctly, and in which precision it does so fastest."""

import os
import platform
import shutil
import time
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

import torch
from rich.filesize import decimal

from cil_bench.diagnosis.subjects import tiny_trials
from cil_bench.diagnosis.tiny_run import BETWEEN, WITHIN, TinyRun
from cil_bench.errors import InputError
from cil_bench.files import cache_folder
from cil_bench.locks import has_flock
from cil_bench.networks.encoder import Encoder
from cil_bench.schedule.executors.ray_environment import usable_cores
from cil_bench.spec.schema import Backbone
from cil_bench.spec.training import Train
from cil_bench.spec.trial import Trial
from cil_bench.store import caches
from cil_bench.training.torch_settings import restoring_torch_settings
from cil_bench.worker.code_version import code_version
from cil_bench.worker.devices import set_gpu_arithmetic, training_device
from cil_bench.worker.hardware import gpu_count, inspect_hardware, refuse_unusable_gpu

# Sums are ordered otherwise on a GPU. A few steps of SGD enlarge that to far less than this.
AGREEMENT = 0.01
_LIBRARIES = ("torch", "torchvision", "timm", "ray", "mlflow", "s3fs")
_CPU = torch.device("cpu")
_SECONDS_PER_PRECISION = 1.5


class _FaultError(Exception):
    """Its text is the whole message."""


def examine_machine(findings: dict[str, str], faults: list[str]) -> None:
    """One check's failure does not stop the others."""
    checks: dict[str, Callable[[], str]] = {
        "Versions": _versions,
        "Devices": _devices,
        "Cache": _cache,
        "CPU and GPU": _agreement,
        "Resuming": _resuming,
        "Precision": _precision,
    }
    threads = torch.get_num_threads()
    # As a trial does by default.
    torch.set_num_threads(1)
    for title, check in checks.items():
        try:
            with restoring_torch_settings():
                findings[title] = check()
        except Exception as error:
            faults.append(f"{title}: {error if isinstance(error, _FaultError | InputError) else repr(error)}")
    torch.set_num_threads(threads)


def _device() -> torch.device:
    device = training_device(use_gpu=bool(gpu_count()))
    if device.type == "cuda":
        set_gpu_arithmetic(Train())
    return device


def _versions() -> str:
    def installed(name: str) -> str:
        try:
            return f"{name} {version(name)}"
        except PackageNotFoundError:
            return f"no {name}"

    return ", ".join(
        [f"cil-bench {code_version()}", f"Python {platform.python_version()}", *map(installed, _LIBRARIES)]
    )


def _devices() -> str:
    if not gpu_count():
        refuse_unusable_gpu()
    gpus = map(torch.cuda.get_device_properties, range(gpu_count()))
    named = [f"{gpu.name} with {decimal(gpu.total_memory)}, CUDA {torch.version.cuda}" for gpu in gpus]
    return "; ".join([f"{usable_cores() or os.cpu_count()} cores", *(named or ["no GPU"])])


def _cache() -> str:
    folder = cache_folder()
    folder.mkdir(parents=True, exist_ok=True)
    held = sum(holding.bytes for holding in caches.holdings() if holding.name in caches.KINDS)
    if not os.access(folder, os.W_OK):
        return f"{folder} holds {decimal(held)}, and is read-only, so it serves only studies that need nothing else"
    locks = "" if has_flock(folder) else "; without flock, so hosts that share it may repeat each other's work"
    return f"{folder} holds {decimal(held)}, with {decimal(shutil.disk_usage(folder).free)} free{locks}"


def _tiny_run(device: torch.device) -> TinyRun:
    trials, catalogue = tiny_trials(["lwf"], [])
    trial: Trial = trials["lwf"]
    # Adam would turn a rounding error in a gradient near zero into a whole step.
    train = trial.train.model_copy(update={"optimizer": "sgd", "lr": 0.01})
    return TinyRun(trial.model_copy(update={"train": train}), catalogue, device)


def _agreement() -> str:
    if (device := _device()) == _CPU:
        return "not compared, as there is no GPU"
    on_cpu, on_gpu = (_tiny_run(where).scores_after(2, BETWEEN).cpu() for where in (_CPU, device))
    difference = float((on_gpu - on_cpu).norm() / on_cpu.norm())
    if not difference <= AGREEMENT:
        raise _FaultError(f"after two short tasks their scores differ by {difference:.1%}.")
    return f"agree after two short tasks, to {difference:.0e}"


def _resuming() -> str:
    run = _tiny_run(device := _device())
    if not torch.equal(run.scores_after(2, BETWEEN), run.scores_after(2, WITHIN)):
        raise _FaultError("a task that is resumed ends on other numbers than one that is not.")
    return f"exact, on the {'CPU' if device == _CPU else 'GPU'}"


def _precision() -> str:
    device = _device()
    rates = {name: _images_a_second(device, name == "bfloat16") for name in ("float32", "bfloat16")}
    fastest, automatic = max(rates, key=rates.__getitem__), inspect_hardware(device != _CPU).precision
    advice = "as `auto` chooses" if fastest == automatic else f"so set train.precision: {fastest}"
    measured = ", ".join(f"{rate:,.0f} in {name}" for name, rate in rates.items())
    return f"{fastest} is fastest, {advice}. ResNet-32 trains on so many images a second: {measured}"


def _images_a_second(device: torch.device, bfloat16: bool) -> float:
    encoder = Encoder(Backbone(name="resnet32"), 32).to(device).to(memory_format=torch.channels_last).train()
    # bfloat16 without hardware for it is so slow that a whole batch would take seconds.
    images = torch.rand(16 if device == _CPU else 64, 3, 32, 32).to(device, memory_format=torch.channels_last)
    ends: list[float] = []
    # The first step chooses the kernels.
    while len(ends) < 2 or ends[-1] - ends[0] < _SECONDS_PER_PRECISION:
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            loss = encoder.body(images).float().mean()
        loss.backward()
        loss.item()
        ends.append(time.perf_counter())
    return len(images) * (len(ends) - 1) / (ends[-1] - ends[0])
