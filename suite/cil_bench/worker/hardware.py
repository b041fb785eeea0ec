"""What a machine can do. Importing torch takes seconds, so it is asked only where there may be a GPU."""

import sys
from pathlib import Path

from cil_bench.plugin import Model
from cil_bench.spec.values import Precision

# NVIDIA's driver, AMD's, and the one under Windows Subsystem for Linux.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


class Hardware(Model):
    use_gpu: bool
    precision: Precision
    """The fastest precision. Without hardware for it, bfloat16 is slower than float32."""


def gpu_count() -> int:
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def cpu_has_bfloat16() -> bool:
    return sys.platform == "linux" and "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def inspect_hardware(use_gpu: bool) -> Hardware:
    if use_gpu and gpu_count():
        import torch

        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = cpu_has_bfloat16()
    return Hardware(use_gpu=use_gpu, precision="bfloat16" if native else "float32")
