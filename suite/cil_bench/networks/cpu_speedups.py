"""Two ways to run a backbone faster on a CPU in bfloat16."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

# Plain attention keeps a weight for every pair of tokens, which takes too much memory for larger images.
LARGEST_PLAIN_IMAGE = 256
# oneDNN lays the weights out for a batch of this many rows. Any other batch works too.
_ROWS = 2048


@contextmanager
def plain_attention(model: nn.Module) -> Iterator[None]:
    """Turns off fused attention in timm's layers, as its backward pass takes three to six times as long here."""
    layers = [vars(layer) for layer in model.modules() if vars(layer).get("fused_attn")]
    for layer in layers:
        layer["fused_attn"] = False
    try:
        yield
    finally:
        for layer in layers:
            layer["fused_attn"] = True


@contextmanager
def packed_linear_layers(model: nn.Module) -> Iterator[None]:
    """Casts and rearranges a frozen model's linear weights once, where autocast would do so for every batch.

    The results are those of autocast to bfloat16.
    """
    is_supported = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    layers = [module for module in model.modules() if type(module) is nn.Linear and is_supported]
    for layer in layers:
        weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().bfloat16(), _ROWS)
        bias = None if layer.bias is None else layer.bias.detach().bfloat16()
        layer.forward = partial(_packed_linear, weight, bias)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _packed_linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.bfloat16(), weight, bias, "none", [], "")
