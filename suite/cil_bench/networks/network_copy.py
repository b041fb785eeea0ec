"""A copy of the network that a part keeps from task to task, such as a moving average of its weights."""

import copy
from typing import Self

import torch
from torch import Tensor, nn

from cil_bench.networks.head import Output
from cil_bench.networks.network import Network


class NetworkCopy(nn.Module):
    """A frozen copy of the network, which grows with it and goes into checkpoints. Call it on images as a `Network`.

    Make it an attribute of a part. It starts as the network does, and changes through `update`:

        class Averaged(Part):
            def attach(self, network):
                self.average = NetworkCopy()

            def after_step(self, step):
                self.average.update(step.ctx.network, decay=0.99)

            def output_for(self, network, images):
                return self.average(images)

    Attributes:
        network: The copy. It is there once all parts have attached, and is in evaluation mode.
    """

    network: Network

    def forward(self, images: Tensor) -> Output:
        """Returns the copy's output for (batch, 3, size, size) images from 0 to 1."""
        return self.network(images)

    @torch.no_grad()
    def in_mode_of(self, network: Network, images: Tensor) -> Output:
        """Returns the copy's output with each layer in the mode that the network's is in.

        During training, batch norm then uses the batch's statistics, and moves the copy's running ones.
        """
        for own, theirs in zip(self.network.modules(), network.modules(), strict=True):
            own.training = theirs.training
        try:
            return self.network(images)
        finally:
            self.network.eval()

    @torch.no_grad()
    def update(self, network: Network, decay: float = 0.0, statistics: bool = True) -> None:
        """Sets each weight to `decay` times its own value, plus 1 − `decay` times the network's.

        With `statistics`, it does so for the buffers too, such as batch norm's.
        """
        if not 0 <= decay <= 1:
            raise ValueError(f"decay is the share of the copy that stays, from 0 to 1, and not {decay}.")
        own = _tensors(self.network)
        sources = _tensors(network) if statistics else dict(network.named_parameters())
        for name, theirs in sources.items():
            if theirs.is_floating_point() and own[name].shape == theirs.shape:
                own[name].lerp_(theirs, 1 - decay)
            else:
                own[name].data = theirs.clone()

    def train(self, mode: bool = True) -> Self:
        """Stays in evaluation mode, so that running the copy never changes it."""
        return super().train(False)

    @torch.no_grad()
    def _take_shape_of(self, network: Network) -> None:
        """Gains whatever the network has grown, with the network's values, and keeps its own for the rest."""
        earlier = _tensors(self.network) if hasattr(self, "network") else {}
        self.network = copy.deepcopy(network).requires_grad_(False).eval()
        for name, grown in _tensors(self.network).items():
            if name in earlier and earlier[name].ndim == grown.ndim:
                overlap = tuple(slice(min(sizes)) for sizes in zip(earlier[name].shape, grown.shape, strict=True))
                grown[overlap] = earlier[name][overlap]


def _tensors(network: Network) -> dict[str, Tensor]:
    return {**dict(network.named_parameters()), **dict(network.named_buffers())}
