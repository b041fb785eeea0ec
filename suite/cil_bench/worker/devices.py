"""Chooses the device on which a trial computes, and sets how exactly a GPU does so."""

import gc
import os
import sys

import torch
import torch.utils.deterministic

from cil_bench.base.placement import APPLE_GPU
from cil_bench.spec.training import Train

# A process holds about this much outside torch's allocator, for the CUDA context and its kernels.
_CONTEXT_BYTES = 2**30
_SIGNS_OF_A_FULL_GPU = ("CUDA error: out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")


class UnusableGpuError(Exception):
    """Says that torch cannot use the GPU. Its text is the whole message for the user."""


def training_device(use_gpu: bool) -> torch.device:
    """Returns the CPU, or the GPU after making sure that torch can use it."""
    if not use_gpu:
        return torch.device("cpu")
    if sys.platform == "darwin":
        return torch.device(APPLE_GPU)
    try:
        torch.cuda.init()
        # A card that this build of torch has no kernels for fails only at its first computation.
        torch.ones(1, device="cuda").add(1).item()
    except (AssertionError, RuntimeError) as error:
        if is_out_of_gpu_memory(error):
            raise
        reason = str(error).strip().splitlines()[0].rstrip(".")
        fix = "Install a torch that suits this card and its driver, or set resources.gpus: 0."
        raise UnusableGpuError(f"torch {torch.__version__} cannot use the GPU: {reason}. {fix}") from None
    return torch.device("cuda")


def device_name(device: torch.device) -> str:
    """Returns the GPU's model, or `cpu` or `mps`, for the trial's record."""
    return torch.cuda.get_device_name() if device.type == "cuda" else device.type


def gpu_arithmetic() -> str:
    """Describes torch's present settings for GPU kernels, for the trial's record."""
    kernels = "deterministic" if torch.are_deterministic_algorithms_enabled() else "fastest kernels"
    return f"{kernels}, {'TF32' if torch.backends.cudnn.allow_tf32 else 'no TF32'}"


def set_gpu_arithmetic(train: Train) -> None:
    """Applies `train.tf32` and `train.deterministic`.

    Left alone, torch would round float32 convolutions to TF32, and choose kernels that differ from run to run.
    """
    torch.set_float32_matmul_precision("high" if train.tf32 else "highest")
    torch.backends.cudnn.allow_tf32 = train.tf32
    torch.backends.cudnn.deterministic = train.deterministic
    torch.backends.cudnn.benchmark = not train.deterministic
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # If it only warned, torch would keep the backward pass of fused attention that differs from run to run.
    torch.use_deterministic_algorithms(train.deterministic, warn_only=False)
    # Filling each new tensor costs a kernel, and matters only to code that reads what it has not written.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def is_out_of_gpu_memory(error: Exception) -> bool:
    """Tells whether the error means a full GPU. cuBLAS, cuDNN and a new context each report that in their own way."""
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error) for sign in _SIGNS_OF_A_FULL_GPU)
    )


def peak_gpu_share() -> float | None:
    """Returns the largest share of the GPU's memory that this job has held, or `None` if it uses no GPU."""
    if not torch.cuda.is_initialized():
        return None
    total = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
    return (torch.cuda.max_memory_reserved() + _CONTEXT_BYTES) / total


def release_gpu() -> bool:
    """Leaves the GPU's memory to other trials, and says whether this process can still use the GPU.

    It cannot after an assertion has failed in a kernel, since every later call then fails too.
    """
    if torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
            gc.collect()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        except RuntimeError:
            return False
    return True
