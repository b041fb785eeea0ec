"""Reads and restores torch's settings for the whole process, through which one trial could affect the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


def _attribute(owner: object, name: str) -> _Setting:
    return _Setting(partial(getattr, owner, name), partial(setattr, owner, name))


def _set_warn_only(value: bool) -> None:
    """Sets whether a kernel that is not deterministic only warns. torch has no setter for that alone."""
    torch.use_deterministic_algorithms(torch.are_deterministic_algorithms_enabled(), warn_only=value)


_SETTINGS = {
    "default dtype": _Setting(torch.get_default_dtype, torch.set_default_dtype),
    "gradient mode": _Setting(torch.is_grad_enabled, torch.set_grad_enabled),
    "matmul precision": _Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    "determinism": _Setting(torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
    "warnings of determinism": _Setting(torch.is_deterministic_algorithms_warn_only_enabled, _set_warn_only),
    "use of TF32 in cuDNN": _attribute(torch.backends.cudnn, "allow_tf32"),
    "use of oneDNN": _attribute(torch.backends.mkldnn, "enabled"),
    "cuDNN benchmarking": _attribute(torch.backends.cudnn, "benchmark"),
    "cuDNN determinism": _attribute(torch.backends.cudnn, "deterministic"),
}


def torch_settings() -> dict[str, Any]:
    """Returns each setting's present value, under the name that messages use for it."""
    return {name: setting.read() for name, setting in _SETTINGS.items()}


@contextmanager
def restoring_torch_settings() -> Iterator[None]:
    """Puts back, when the block ends, every setting that was changed within it."""
    before = torch_settings()
    try:
        yield
    finally:
        for name, value in torch_settings().items():
            if value != before[name]:
                _SETTINGS[name].write(before[name])
