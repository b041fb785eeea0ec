"""The heads of DER (Yan et al., 2021) and MEMO (Zhou et al., 2023), whose embeddings grow with every task."""

import torch
from torch import nn

from cil_methods.heads.embedding import LinearHead
from cil_methods.heads.options import ExpandingOptions


class ExpandingHead(LinearHead):
    """Reads one more encoder with every task. Old classes keep their weights on the earlier encoders."""

    expands_encoder = True

    def __init__(self, options: ExpandingOptions, channels: int) -> None:
        super().__init__(options, channels)
        self._encoder_channels = channels

    @torch.no_grad()
    def grow(self, classes: int) -> None:
        if self.layers:
            self.channels += self._encoder_channels
            self.layers = nn.ModuleList(map(self._widened, self.layers))
            # Output 0 stands for all old classes.
            self.auxiliary = nn.Linear(self._encoder_channels, classes + 1)
        super().grow(classes)

    def _widened(self, layer: nn.Module) -> nn.Linear:
        """Returns a copy of an old task's layer that also reads the newest encoder, with random weights for it."""
        assert isinstance(layer, nn.Linear)
        wider = nn.Linear(self.channels, layer.out_features, bias=self.bias)
        wider.weight[:, : layer.in_features] = layer.weight
        if self.bias:
            wider.bias.copy_(layer.bias)
        return wider


class WideningHead(ExpandingHead):
    """Widens in the same way, but leaves it to the part `stage_copies` to make the embeddings."""

    expands_encoder = False
