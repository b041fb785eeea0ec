"""Lets batch norm train on one image, even where that leaves it one value a channel."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


@contextmanager
def guarding_lone_values(model: nn.Module) -> Iterator[None]:
    """Run one image inside. Each batch norm that sees one value a channel then uses its running statistics for such."""
    lone: set[nn.Module] = set()
    norms = [module for module in model.modules() if isinstance(module, _BatchNorm)]
    hooks = [n.register_forward_pre_hook(lambda n, inputs: lone.add(n) if _is_lone(inputs[0]) else None) for n in norms]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
    for norm in lone:
        norm.register_forward_pre_hook(_pause)
        norm.register_forward_hook(_resume)


def _is_lone(values: Tensor) -> bool:
    return values.numel() == values.shape[1]


def _pause(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    vars(norm)["_trains"] = norm.training
    norm.training = norm.training and not _is_lone(inputs[0])


def _resume(norm: nn.Module, *_: object) -> None:
    norm.training = vars(norm).pop("_trains")
