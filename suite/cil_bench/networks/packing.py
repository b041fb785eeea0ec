"""Speeds up a frozen backbone's linear layers on a CPU with bfloat16."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

# The batch that oneDNN lays the weights out for. Any other works too.
_ROWS = 2048


@contextmanager
def packed_linear_layers(model: nn.Module) -> Iterator[None]:
    """Autocast would cast and rearrange each layer's weights for every batch. The results are the same."""
    is_supported = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    layers = [module for module in model.modules() if type(module) is nn.Linear and is_supported]
    for layer in layers:
        weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().bfloat16(), _ROWS)
        layer.forward = partial(_linear, weight, None if layer.bias is None else layer.bias.detach().bfloat16())  # type: ignore[method-assign]
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.bfloat16(), weight, bias, "none", [], "")
