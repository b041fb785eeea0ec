"""Where a trial computes, and how exactly."""

import gc
import os

import torch

from cil_bench.spec.training import Train

# What a process holds outside torch's allocator: the CUDA context and its kernels.
_CONTEXT_BYTES = 2**30


class UnusableGpuError(Exception):
    """Its text is the whole message."""


def training_device(use_gpu: bool) -> torch.device:
    if not use_gpu:
        return torch.device("cpu")
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        fix = "Install a torch and a driver that suit each other, or set resources.gpus: 0."
        raise UnusableGpuError(f"torch {torch.__version__} cannot use the GPU: {reason}. {fix}") from None
    return torch.device("cuda")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name() if device.type == "cuda" else "cpu"


def gpu_arithmetic() -> str:
    """As it is set now."""
    kernels = "deterministic" if torch.are_deterministic_algorithms_enabled() else "fastest kernels"
    return f"{kernels}, {'TF32' if torch.backends.cudnn.allow_tf32 else 'no TF32'}"


def set_gpu_arithmetic(train: Train) -> None:
    """Left alone, torch would round float32 convolutions to TF32, and choose kernels that differ from run to run."""
    torch.set_float32_matmul_precision("high" if train.tf32 else "highest")
    torch.backends.cudnn.allow_tf32 = train.tf32
    torch.backends.cudnn.deterministic = train.deterministic
    torch.backends.cudnn.benchmark = not train.deterministic
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # An operation that has no deterministic kernel warns, and does not end a long trial.
    torch.use_deterministic_algorithms(train.deterministic, warn_only=True)


def peak_gpu_share() -> float | None:
    if not torch.cuda.is_initialized():
        return None
    total = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
    return (torch.cuda.max_memory_reserved() + _CONTEXT_BYTES) / total


def release_gpu() -> bool:
    """Leaves its memory to other trials. False if it is spoiled: after a failed assert, every later call fails."""
    if torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
            gc.collect()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        except RuntimeError:
            return False
    return True
