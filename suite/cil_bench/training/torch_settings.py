"""Torch's settings for the whole process, through which one trial could reach the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch


def _flag(owner: object, name: str) -> tuple[Callable[[], Any], Callable[[Any], object]]:
    return partial(getattr, owner, name), partial(setattr, owner, name)


def _warn_only(value: bool) -> None:
    torch.use_deterministic_algorithms(torch.are_deterministic_algorithms_enabled(), warn_only=value)


_SETTINGS: dict[str, tuple[Callable[[], Any], Callable[[Any], object]]] = {
    "default dtype": (torch.get_default_dtype, torch.set_default_dtype),
    "gradient mode": (torch.is_grad_enabled, torch.set_grad_enabled),
    "matmul precision": (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    "determinism": (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
    "warnings of determinism": (torch.is_deterministic_algorithms_warn_only_enabled, _warn_only),
    "use of TF32 in cuDNN": _flag(torch.backends.cudnn, "allow_tf32"),
    "use of oneDNN": _flag(torch.backends.mkldnn, "enabled"),
    "cuDNN benchmarking": _flag(torch.backends.cudnn, "benchmark"),
    "cuDNN determinism": _flag(torch.backends.cudnn, "deterministic"),
}


def torch_settings() -> dict[str, Any]:
    return {name: read() for name, (read, _) in _SETTINGS.items()}


@contextmanager
def restoring_torch_settings() -> Iterator[None]:
    before = torch_settings()
    try:
        yield
    finally:
        for name, value in torch_settings().items():
            if value != before[name]:
                _SETTINGS[name][1](before[name])
