"""What a machine can do. Importing torch takes seconds, so it is asked only where there may be a GPU."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.plugin import Model
from cil_bench.spec.values import Precision

# NVIDIA's driver, AMD's, and the one under Windows Subsystem for Linux.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_DEVICES = Path("/dev")


class Hardware(Model):
    use_gpu: bool
    precision: Precision
    """The fastest precision. Without hardware for it, bfloat16 is slower than float32."""


def gpu_count() -> int:
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def refuse_unusable_gpu() -> None:
    """An NVIDIA GPU that is there, and that nobody has hidden, must not leave a study to the CPU in silence."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not _can_open_a_gpu():
        return
    from cil_bench.worker.devices import UnusableGpuError, training_device

    try:
        training_device(use_gpu=True)
    except UnusableGpuError as error:
        raise InputError(str(error)) from None


def _can_open_a_gpu() -> bool:
    """A scheduler shows a job all of a node's GPUs, and lets it open only its own."""
    for node in _DEVICES.glob("nvidia[0-9]*"):
        with suppress(OSError), node.open("rb"):
            return True
    return False


def cpu_has_bfloat16() -> bool:
    return sys.platform == "linux" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def inspect_hardware(use_gpu: bool) -> Hardware:
    if use_gpu and gpu_count():
        import torch

        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = cpu_has_bfloat16()
    return Hardware(use_gpu=use_gpu, precision="bfloat16" if native else "float32")
