"""What a machine can do, as torch sees it."""

from cil_bench.plugin import Model
from cil_bench.spec.schema import Precision


class Hardware(Model):
    use_gpu: bool
    precision: Precision
    """The fastest precision. Without hardware for it, bfloat16 is slower than float32."""


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def inspect_hardware(use_gpu: bool) -> Hardware:
    import torch

    if use_gpu and torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return Hardware(use_gpu=use_gpu, precision="bfloat16" if native else "float32")
