"""Stands in for a GPU. It computes on the CPU, refuses what the GPU would, and notes what would wait for it.

A tensor is on the stand-in if its storage is marked, so views follow their base. Only the calls that Python makes are
seen, and not those inside a backward pass.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from cil_bench.base.placement import APPLE_GPU

DEVICE = torch.device("cuda", 0)
APPLE_DEVICE = torch.device(APPLE_GPU, 0)
_CPU = torch.device("cpu")

# These read only the shape of their other tensors, or are made for crossing devices.
_MAY_MIX = {"copy_", "expand_as", "view_as", "reshape_as", "_has_compatible_shallow_copy_type", "backward", "grad"}
# To all functions but these, a CPU tensor without dimensions counts as a plain number.
_TAKE_NO_NUMBERS = {"cat", "concat", "stack", "equal"}
_NEED_THE_CPU = {"numpy", "__array__"}
# These wait for the GPU: they bring a value to Python, have a size that depends on values, or check a solver's success.
_WAITS = {
    *("item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__format__", "equal", "allclose"),
    *("nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount", "cov"),
    *("linalg_cholesky", "linalg_eigh", "linalg_inv", "linalg_solve", "linalg_svd", "inverse"),
}


class DeviceError(RuntimeError):
    """The code has done something that the GPU would refuse, or get wrong."""


def is_on_device(tensor: Tensor) -> bool:
    return getattr(tensor.untyped_storage(), "is_on_stand_in", False)


def _varies_between_runs(name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
    """Tells whether CUDA lacks a deterministic kernel for this call or its backward pass, as torch documents it."""
    if name == "histc" or (name == "bincount" and (len(args) > 1 or kwargs.get("weights") is not None)):
        return True
    if name == "adaptive_avg_pool2d":
        # torch computes the mean of a whole map in another way.
        lacks_backward = args[1] not in (1, (1, 1), [1, 1])
    elif name == "interpolate":
        lacks_backward = kwargs.get("mode") == "bicubic"
    else:
        lacks_backward = name in ("adaptive_max_pool2d", "grid_sample")
    return lacks_backward and args[0].requires_grad and torch.is_grad_enabled()


class StandIn(TorchFunctionMode):
    """Within a `with StandIn():` block, the device `cuda` means the stand-in.

    With `APPLE_DEVICE`, `mps` does. That one has no float64, and no safe copies that do not wait.

    Attributes:
        calls: How many calls have computed a tensor on the device.
        waits: The calls at which the CPU would have waited for a GPU, each with its place in the code.
    """

    def __init__(self, device: torch.device = DEVICE) -> None:
        super().__init__()
        self._device = device
        self.calls = 0
        self.waits: list[str] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        """Torch calls this in place of every function and method of a tensor."""
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        if name in ("__get__", "__set__"):
            return _attribute(function, args, self._device)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, args[0], args[1:], kwargs)
        if name == "_parse_to":
            return function(*args, **kwargs)
        return self._computed(name, function, args, kwargs)

    def _computed(self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls the function on the CPU, and marks its results as being on the device if CUDA's would be."""
        # A deep copy is also handed all that has been copied so far, which is no input and is slow to go through.
        inputs = [args[0]] if name == "__deepcopy__" else _tensors([*args, *kwargs.values()])
        on_device = any(map(is_on_device, inputs))
        if name in ("__getitem__", "__setitem__"):
            self._check_indexing(*args)
        elif on_device and name not in _MAY_MIX:
            self._check_call(name, inputs, kwargs)
            if torch.are_deterministic_algorithms_enabled() and _varies_between_runs(name, args, kwargs):
                raise DeviceError(f"{name} does not have a deterministic implementation")
        asked_device = kwargs.get("device")
        if asked_device is not None and torch.device(asked_device).type in ("cpu", self._device.type):
            was_on_device = on_device
            on_device = torch.device(asked_device).type != "cpu"
            kwargs["device"] = _CPU
            if name in ("tensor", "as_tensor") and on_device != was_on_device:
                self._wait("a blocking copy")
                copied = function(*args, **kwargs).clone()
                self._check_types([copied] if on_device else [], name)
                return _placed(copied, on_device)
        generator = kwargs.get("generator")
        if on_device and generator and generator.device.type == "cpu":
            raise DeviceError(f"{name} was given a CPU generator for numbers on the GPU")
        result = function(*args, **kwargs)
        if on_device or any(map(is_on_device, inputs)):
            self._check_types([*inputs, *_tensors([result])], name)
        # The results of these stay where their first tensor is. Only `grad` makes new ones.
        if name in _MAY_MIX and name != "grad":
            return result
        outputs = _tensors([result])
        if on_device and outputs:
            self.calls += 1
        input_storages = {tensor.untyped_storage() for tensor in inputs}
        for tensor in outputs:
            if tensor.untyped_storage() not in input_storages:
                _placed(tensor, on_device)
        return result

    def _check_call(self, name: str, inputs: list[Tensor], kwargs: Mapping[str, Any]) -> None:
        """Refuses a call that has an input on the device if CUDA would, and notes it if it would wait."""
        if name in _NEED_THE_CPU:
            raise DeviceError("a tensor on the GPU cannot become a NumPy array. Call .cpu() first")
        if any(not is_on_device(tensor) and (tensor.ndim or name in _TAKE_NO_NUMBERS) for tensor in inputs):
            raise DeviceError(f"{name} was given tensors on both the CPU and the GPU")
        has_unknown_size = name == "repeat_interleave" and not inputs[-1].is_floating_point()
        if name in _WAITS or (has_unknown_size and "output_size" not in kwargs):
            self._wait(name)

    def _check_types(self, tensors: list[Tensor], name: str) -> None:
        """Refuses float64 on Apple's GPU."""
        if self._device.type == APPLE_GPU and any(tensor.dtype == torch.float64 for tensor in tensors):
            raise DeviceError(f"{name} needs float64, which Apple's GPU lacks. Use `in_float64`")

    def _check_indexing(self, target: Tensor, index: object, value: object = None) -> None:
        """Does the same for `target[index]`, or for `target[index] = value`."""
        indices = _tensors([index])
        if not is_on_device(target):
            if any(tensor.ndim and is_on_device(tensor) for tensor in indices):
                raise DeviceError("a tensor on the CPU was indexed by one on the GPU")
        elif any(map(_makes_indexing_wait, indices)):
            self._wait("indexing by a mask, a single value or a CPU tensor")
        if isinstance(value, Tensor) and value.ndim and is_on_device(value) != is_on_device(target):
            if any(tensor.ndim for tensor in indices):
                raise DeviceError("values were assigned through an index from one device to the other")
            self._wait("a blocking copy")

    def _moved(self, name: str, tensor: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
        """Does what the tensor's method `to`, `cpu`, `cuda` or `type_as` would do."""
        must_copy = kwargs.pop("copy", False)
        if name in ("cpu", "cuda"):
            args = (name,)
            kwargs.pop("device", None)
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        on_device = is_on_device(tensor)
        if args and isinstance(args[0], Tensor):
            on_device = is_on_device(args[0])
        # Gradient clipping asks C++ where the gradients are, which says the CPU.
        elif device is not None and not _caller().f_code.co_filename.endswith("clip_grad.py"):
            on_device = device.type != "cpu"
        crosses = on_device != is_on_device(tensor)
        if crosses and not non_blocking:
            self._wait("a blocking copy")
        if crosses and non_blocking and self._device.type == APPLE_GPU:
            raise DeviceError("with non_blocking, Apple's GPU may read freed memory. Use `to_device`")
        memory_format = layout or torch.preserve_format
        moved = tensor.to(dtype or tensor.dtype, copy=must_copy or crosses, memory_format=memory_format)
        if on_device or is_on_device(tensor):
            # Only the CPU can convert, so float64 may be on its way to the GPU but never on its way back.
            # A gradient would take that way back.
            has_gradient = moved.requires_grad and tensor.requires_grad
            self._check_types([moved, tensor] if has_gradient else [moved], name)
        return _placed(moved, on_device)

    def _wait(self, cause: str) -> None:
        frame = _caller()
        self.waits.append(f"{cause} ({frame.f_code.co_filename}:{frame.f_lineno})")


def _makes_indexing_wait(index: Tensor) -> bool:
    """Returns whether the CPU would wait when a tensor on the GPU is indexed by this one."""
    if index.dtype == torch.bool:
        return True
    # A single value must come to the CPU, and several must go to the GPU.
    is_single_value = index.ndim == 0
    return is_on_device(index) if is_single_value else not is_on_device(index)


def _attribute(accessor: Any, args: tuple[Any, ...], device: torch.device) -> Any:
    """Gets or sets an attribute of the tensor `args[0]`. One on the stand-in answers that it is on the GPU."""
    name = accessor.__self__.__name__
    on_device = is_on_device(args[0])
    if on_device and name in ("device", "is_cuda", "is_cpu"):
        return {"device": device, "is_cuda": device.type == "cuda", "is_cpu": False}[name]
    result = accessor(*args)
    # The stand-in does not see a backward pass, so a gradient is marked only when it is read.
    return _placed(result, on_device) if name == "grad" and isinstance(result, Tensor) else result


def _placed(tensor: Tensor, on_device: bool) -> Tensor:
    """Marks the tensor's storage as on or off the device, and returns the tensor."""
    tensor.untyped_storage().is_on_stand_in = on_device  # type: ignore[attr-defined]
    return tensor


def _tensors(values: Iterable[object]) -> list[Tensor]:
    """Returns every tensor among the values, and within their nested lists, tuples and dicts."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += _tensors(value)
        elif isinstance(value, dict):
            found += _tensors(value.values())
    return found


def _caller() -> Any:
    """Returns the innermost frame outside this file."""
    frame: Any = sys._getframe()
    while frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return frame
