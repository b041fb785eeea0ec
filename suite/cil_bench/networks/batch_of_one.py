"""Lets batch norm train on one image, even where that leaves it one value a channel."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


@contextmanager
def allowing_batches_of_one(model: nn.Module) -> Iterator[None]:
    """Finds the batch norms that see only one value a channel, while the caller runs one image through the model.

    From then on, each of those uses its running statistics for such an input, where torch would raise an error.
    """
    affected: set[nn.Module] = set()

    def note(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if _has_one_value_per_channel(inputs[0]):
            affected.add(norm)

    norms = [module for module in model.modules() if isinstance(module, _BatchNorm)]
    hooks = [norm.register_forward_pre_hook(note) for norm in norms]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
    for norm in affected:
        norm.register_forward_pre_hook(_pause_training)
        norm.register_forward_hook(_resume_training)


def _has_one_value_per_channel(values: Tensor) -> bool:
    return values.numel() == values.shape[1]


def _pause_training(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """Takes the norm out of training mode for one call, if its input has no variance to measure."""
    vars(norm)["_trains"] = norm.training
    norm.training = norm.training and not _has_one_value_per_channel(inputs[0])


def _resume_training(norm: nn.Module, *_: object) -> None:
    norm.training = vars(norm).pop("_trains")
