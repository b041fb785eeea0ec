"""Replays a small backbone's kernels as CUDA graphs. Launched one by one, they would leave the GPU mostly idle.

Only the backbone is recorded. Heads, parts and the optimiser run as plain Python, so they may do what they like.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from cil_bench.networks.network import Network

# Larger batches keep the GPU busy anyway, and a graph holds on to its activations' memory.
MAX_INPUT_VALUES = 2**20


class BackboneGraphs:
    """Stands in for `Network.feature_map` in one phase's training steps.

    The first batch of each shape runs normally. That warms the libraries up, and shows whether a recording would do.
    """

    def __init__(self) -> None:
        self._rehearsals: dict[tuple[Any, ...], _Rehearsal] = {}
        self.recordings: dict[tuple[Any, ...], _Recording] = {}

    def __call__(self, network: Network, trunk: Tensor) -> Tensor:
        if not trunk.is_cuda or trunk.requires_grad or trunk.numel() > MAX_INPUT_VALUES:
            return network.feature_map(trunk)
        kind = network, network.training, torch.is_grad_enabled(), trunk.shape
        if kind not in self._rehearsals:
            self._rehearsals[kind] = _Rehearsal(network)
            return self._rehearsals[kind].run(trunk)
        if not self._rehearsals[kind].can_be_replayed:
            return network.feature_map(trunk)
        if kind not in self.recordings:
            self.recordings[kind] = _Recording(network, trunk)
        recording = self.recordings[kind]
        return _Replay.apply(recording, trunk, *recording.parameters)


class _Rehearsal:
    def __init__(self, network: Network) -> None:
        self._network, self._modules = network, list(_Backbones(network).modules())
        self._waited = self._trains = False
        self._backward_passes: list[bool] = []
        """Whether each built a graph of its own, for a second derivative."""

    @property
    def can_be_replayed(self) -> bool:
        # A replay would pass over the hooks through which a part may read inner layers.
        is_hooked = any(m._forward_hooks or m._forward_pre_hooks or m._backward_hooks for m in self._modules)
        return not is_hooked and not self._waited and self._backward_passes == [False] * self._trains

    def run(self, trunk: Tensor) -> Tensor:
        with _waits() as waits:
            feature_map = self._network.feature_map(trunk)
        self._waited = any("synchronizing CUDA operation" in str(wait.message) for wait in waits)
        if feature_map.grad_fn:
            self._trains = True
            feature_map.grad_fn.register_hook(lambda *_: self._backward_passes.append(torch.is_grad_enabled()))
        return feature_map


@contextmanager
def _waits() -> Iterator[list[warnings.WarningMessage]]:
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield caught
        finally:
            torch.cuda.set_sync_debug_mode(before)


class _Backbones(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.encoders = nn.ModuleList([*network.earlier_encoders, network.encoder])
        self.forward = network.feature_map


class _Recording:
    """Recording runs no kernel, so it leaves batch norm's statistics alone."""

    def __init__(self, network: Network, trunk: Tensor) -> None:
        backbones = _Backbones(network)
        trained = {name: p for name, p in backbones.named_parameters() if p.requires_grad and torch.is_grad_enabled()}
        self.parameters = list(trained.values())
        # Aliases of the same memory, because autograd has tied the real parameters to the default stream.
        aliases = {name: parameter.detach().requires_grad_() for name, parameter in trained.items()}
        self.trunk, self.forward, self.backward = trunk.clone(), torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self.awaits_backward = False
        with torch.cuda.graph(self.forward):
            feature_map = torch.func.functional_call(backbones, aliases, self.trunk)
        self.feature_map, self.incoming = feature_map.detach(), torch.empty_like(feature_map)
        if aliases:
            with torch.cuda.graph(self.backward, self.forward.pool()):
                leaves = list(aliases.values())
                self.gradients = torch.autograd.grad(feature_map, leaves, self.incoming, allow_unused=True)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: _Recording, trunk: Tensor, *parameters: Tensor) -> Tensor:
        ctx.recording, recording.awaits_backward = recording, True
        recording.trunk.copy_(trunk)
        recording.forward.replay()
        return recording.feature_map.clone()

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        recording = ctx.recording
        if not recording.awaits_backward or torch.is_grad_enabled():
            raise RuntimeError("On a GPU, a part that differentiates the backbone must do so from the first step on.")
        recording.awaits_backward = False
        recording.incoming.copy_(incoming)
        recording.backward.replay()
        return None, None, *(None if gradient is None else gradient.detach() for gradient in recording.gradients)
