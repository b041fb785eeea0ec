"""Finds a hook that means to change a weight or a gradient in place, and changes only a copy of it.

Convolutions keep their weights channels last, and `flatten` or `reshape` of such a tensor is a copy. Code that is right
for torch's usual layout then changes the linear layers and leaves every convolution alone, without any error.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C._functorch import is_functorch_wrapped_tensor
from torch.overrides import TorchFunctionMode

from cil_bench.training.context import TrainingStep
from cil_bench.training.learner import Learner
from cil_bench.training.part import watch_step_hooks

_MAY_COPY = {"flatten", "reshape", "reshape_as", "ravel", "contiguous"}


class LostWriteWatcher:
    """Wraps `before_step` and `after_step` of the parts with these `names`."""

    def __init__(self, learner: Learner, names: Collection[str]) -> None:
        self._learner = learner
        # This has the first tensor that each hook has failed to change.
        self._missed: dict[str, str] = {}
        for name in names:
            watch_step_hooks(name, learner.parts[name], self._watched_hook)

    def faults(self) -> Iterator[str]:
        for hook, tensor in self._missed.items():
            cause = "flatten and reshape copy a convolution's tensors, which are channels last"
            yield f"{hook} changes a copy of {tensor}: {cause}. Write the result into the tensor itself."

    def _watched_hook(self, title: str, hook: Callable[[TrainingStep], None], step: TrainingStep) -> None:
        names_by_address = {tensor.data_ptr(): name for name, tensor in self._learner.named_tensors().items()}
        with _CopyRecorder(names_by_address) as recorder:
            hook(step)
        now = self._learner.named_tensors()
        for name, copy, first_values in recorder.copies:
            is_unchanged = name in now and torch.equal(now[name].flatten(), first_values)
            if is_unchanged and not torch.equal(copy.flatten(), first_values):
                self._missed.setdefault(title, name)


class _Copy(NamedTuple):
    source: str
    tensor: Tensor
    first_values: Tensor


class _CopyRecorder(TorchFunctionMode):
    """Keeps the copies that reshaping makes of the tensors at these addresses."""

    def __init__(self, names_by_address: dict[int, str]) -> None:
        super().__init__()
        self._names_by_address = names_by_address
        self.copies: list[_Copy] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        # Only a tensor that is not contiguous is copied.
        if getattr(function, "__name__", "") in _MAY_COPY and args and not args[0].is_contiguous():
            # The tensors within torch.func's transforms have no address.
            address = None if is_functorch_wrapped_tensor(args[0]) else args[0].data_ptr()
            if address in self._names_by_address and result.data_ptr() != address:
                source = self._names_by_address[address]
                self.copies.append(_Copy(source, result, result.detach().flatten().clone()))
        return result
