"""Reads and restores torch's settings for the whole process, through which one trial could affect the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import torch
import torch.utils.deterministic


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


def _attribute(owner: object, name: str) -> _Setting:
    return _Setting(partial(getattr, owner, name), partial(setattr, owner, name))


def _set_warn_only(value: bool) -> None:
    """Sets whether a kernel that is not deterministic only warns. torch has no setter for that alone."""
    torch.use_deterministic_algorithms(torch.are_deterministic_algorithms_enabled(), warn_only=value)


# These are the switches under `fp32_precision`. One passes its value on to those below it, so it comes before them.
_PRECISION_SWITCHES = (
    *("", ".cuda.matmul", ".cudnn", ".cudnn.conv", ".cudnn.rnn"),
    *(".mkldnn", ".mkldnn.matmul", ".mkldnn.conv", ".mkldnn.rnn"),
)


def _older(setting: _Setting) -> _Setting:
    """Wraps one of the older flags for TF32, which torch refuses to read once `fp32_precision` says otherwise."""

    def read() -> Any:
        try:
            return setting.read()
        except RuntimeError:
            return None

    return _Setting(read, lambda value: value is None or setting.write(value))


def _precision_switch(path: str) -> _Setting:
    return _attribute(attrgetter(f"backends{path}")(torch), "fp32_precision")


_SETTINGS = {
    "default dtype": _Setting(torch.get_default_dtype, torch.set_default_dtype),
    "gradient mode": _Setting(torch.is_grad_enabled, torch.set_grad_enabled),
    "matmul precision": _older(_Setting(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision)),
    "determinism": _Setting(torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
    "warnings of determinism": _Setting(torch.is_deterministic_algorithms_warn_only_enabled, _set_warn_only),
    "use of TF32 in cuDNN": _older(_attribute(torch.backends.cudnn, "allow_tf32")),
    "use of oneDNN": _attribute(torch.backends.mkldnn, "enabled"),
    "cuDNN benchmarking": _attribute(torch.backends.cudnn, "benchmark"),
    "cuDNN determinism": _attribute(torch.backends.cudnn, "deterministic"),
    "filling of new tensors": _attribute(torch.utils.deterministic, "fill_uninitialized_memory"),
    # Writing the older flags changes these too, so they are restored last.
    **{f"backends{path}.fp32_precision": _precision_switch(path) for path in _PRECISION_SWITCHES},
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
        for name, setting in _SETTINGS.items():
            if setting.read() != before[name]:
                setting.write(before[name])
