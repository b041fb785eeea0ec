"""Finds what a machine can do. Importing torch takes seconds, so it is asked only where there may be a GPU."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.plugin import Model
from cil_bench.spec.values import Precision

# These belong to NVIDIA's driver, AMD's, and the one under Windows Subsystem for Linux.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_DEVICES = Path("/dev")


class Hardware(Model):
    """Says whether trials use a GPU, and which precision is fastest. Emulated bfloat16 is slower than float32."""

    use_gpu: bool
    precision: Precision


def gpu_count() -> int:
    """Returns how many GPUs torch can use."""
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return 0
    if sys.platform == "darwin":
        from cil_bench.worker import apple_gpu

        return 0 if apple_gpu.objection() else 1
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def note_on_apple_gpu() -> str:
    """Says on a Mac whether the trials will use its GPU."""
    from cil_bench.worker import apple_gpu

    if objection := apple_gpu.objection():
        return f"Apple's GPU is not used, as {objection}."
    return "The trials use Apple's GPU, on which a run need not repeat exactly. Set resources.gpus: 0 for the CPU."


def refuse_unusable_gpu() -> None:
    """Raises `InputError` if this machine has an NVIDIA GPU that nobody has hidden, and torch cannot use it.

    Otherwise a wrong driver would leave a study to the CPU in silence.
    """
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not _can_open_a_gpu():
        return
    from cil_bench.worker.devices import UnusableGpuError, training_device

    try:
        training_device(use_gpu=True)
    except UnusableGpuError as error:
        raise InputError(str(error)) from None


def _can_open_a_gpu() -> bool:
    """Says whether any GPU's device opens. A scheduler shows a job all of them, and lets it open only its own."""
    for node in _DEVICES.glob("nvidia[0-9]*"):
        with suppress(OSError), node.open("rb"):
            return True
    return False


def cpu_has_bfloat16() -> bool:
    """Says whether the CPU has instructions for bfloat16."""
    return sys.platform == "linux" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def inspect_hardware(use_gpu: bool) -> Hardware:
    """Returns this machine's hardware, for trials on its GPU or on its CPU."""
    if use_gpu and gpu_count():
        import torch

        # Only float32 is compared with the CPU before Apple's GPU is used.
        native = sys.platform != "darwin" and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = cpu_has_bfloat16()
    return Hardware(use_gpu=use_gpu, precision="bfloat16" if native else "float32")
