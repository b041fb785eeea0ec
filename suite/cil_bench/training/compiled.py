"""Runs the backbone of a training step as compiled code, if `train.compile` asks for it."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from cil_bench.networks.network import Network

BACKEND = "inductor"


def is_compilable(network: Network) -> bool:
    """A hook or an adapter may do anything, and hands over its results outside the graph."""
    return not network.encoder.may_offer_extras and network.encoder.is_unhooked


def compiled_feature_map(network: Network, trunk: Tensor, graphs: bool) -> Tensor:
    """With `graphs`, a GPU replays the kernels without launching each, and `begin_step` must precede every step."""
    graphs = graphs and trunk.device.type == "cuda"
    feature_map = _compiled(graphs, BACKEND)(network, trunk)
    # The next replay overwrites it.
    return feature_map.clone() if graphs else feature_map


def begin_step() -> None:
    torch.compiler.cudagraph_mark_step_begin()


@cache
def _compiled(graphs: bool, backend: str) -> Callable[[Network, Tensor], Tensor]:
    """One for the process, so that a network of the same shape, in any task or trial, reuses the code."""
    from torch._dynamo import config
    from torch._functorch import config as autograd_config

    # Past these limits torch would run the plain code, and a trial's rounding would depend on those before it.
    config.recompile_limit = config.accumulated_recompile_limit = 10_000
    # A part may go backward twice.
    autograd_config.donated_buffer = False
    mode = "reduce-overhead" if graphs else None
    return torch.compile(Network.feature_map, backend=backend, mode=mode, dynamic=False)
