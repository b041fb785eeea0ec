"""Runs the backbone of a training step as compiled code, if `train.compile` asks for it."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from cil_bench.networks.network import Network

BACKEND = "inductor"


def is_compilable(network: Network) -> bool:
    """Returns whether the backbone has no hook or adapter, which may do anything and pass results outside the graph."""
    return not network.encoder.may_offer_extras and network.encoder.is_unhooked


def compiled_feature_map(network: Network, trunk: Tensor, graphs: bool) -> Tensor:
    """Returns `network.feature_map(trunk)`, computed by compiled code.

    With `graphs`, a GPU replays the kernels without launching each, and `begin_step` must precede every step.
    """
    graphs = graphs and trunk.device.type == "cuda"
    feature_map = _compiled(graphs, BACKEND)(network, trunk)
    # The next replay of the graph would overwrite the map, so the caller gets a copy.
    return feature_map.clone() if graphs else feature_map


def begin_step() -> None:
    """Tells CUDA graphs that the last step's outputs are no longer needed."""
    torch.compiler.cudagraph_mark_step_begin()


@cache
def _compiled(graphs: bool, backend: str) -> Callable[[Network, Tensor], Tensor]:
    """Compiles `Network.feature_map` once for the process, so that every network of one shape reuses the code."""
    # These are slow to import, and most trials compile nothing.
    from torch._dynamo import config
    from torch._functorch import config as autograd_config

    # Past these limits torch would run the plain code, and a trial's rounding would depend on those before it.
    config.recompile_limit = 10_000
    config.accumulated_recompile_limit = 10_000
    # A part may run the backward pass twice, so the first must not reuse the saved tensors' memory.
    autograd_config.donated_buffer = False
    mode = "reduce-overhead" if graphs else None
    return torch.compile(Network.feature_map, backend=backend, mode=mode, dynamic=False)
