"""CLIP's classifier (Radford et al., 2021), whose class weights are the embeddings of the classes' names."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Head, Output
from cil_methods.heads.options import TextOptions


class TextHead(Head):
    """Gives the scaled cosines between an image and each class's text. Its embedding is CLIP's, before any adapter."""

    class_texts: Tensor
    """(classes, width): the mean embedding of each class's sentences, at unit length."""
    projection: Tensor

    def __init__(self, options: TextOptions, channels: int) -> None:
        super().__init__()
        self._lacks_adapter = options.adapter
        self.adapter: nn.Module = nn.Identity()
        self.register_buffer("class_texts", torch.empty(0))
        self.register_buffer("projection", torch.empty(0))

    def grow(self, classes: int) -> None:
        self.class_texts = functional.normalize(self.texts.embeddings.mean(1))
        self.projection = self.texts.projection.clone()
        if self._lacks_adapter:
            width = self.projection.shape[1]
            self.adapter = nn.Linear(width, width, bias=False)
            self._lacks_adapter = False

    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        return ()

    def forward(self, feature_map: Tensor) -> Output:
        embedding = feature_map.mean((2, 3)) @ self.projection
        return Output(self.texts.logit_scale * self.cosines(embedding), embedding)

    def cosines(self, embeddings: Tensor) -> Tensor:
        """Turns (batch, width) embeddings of images into their (batch, classes) cosines with the texts."""
        return functional.normalize(self.adapter(embeddings)) @ self.class_texts.T


def text_head(ctx: Context) -> TextHead:
    """Returns the network's head, for a part whose options have made sure that it is a `TextHead`."""
    assert isinstance(ctx.network.head, TextHead)
    return ctx.network.head
