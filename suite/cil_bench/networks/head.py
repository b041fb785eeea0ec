"""What turns a feature map into class scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Output:
    logits: Tensor
    """(batch, classes seen)."""
    embedding: Tensor
    """(batch, features)."""
    view_logits: Tensor | None = None
    """(batch, classes, views), if the head also tells transformed views apart. View 0 is `logits`."""
    patches: Tensor | None = None
    """(batch, height, width, depth): what prototypes are compared with."""
    distances: Tensor | None = None
    """(batch, classes, prototypes per class, height, width)."""
    similarities: Tensor | None = None
    """Shaped like `distances`. These maps are the explanations whose IoU is measured."""
    extras: Mapping[str, Tensor] = field(default_factory=dict)
    """By name: the layers that parts have asked the network to `record`, and what adapters and the head offer."""


class Head(nn.Module, ABC):
    """Receives float32 feature maps (batch, channels, height, width), whatever the backbone's precision."""

    expands_encoder = False
    """If true, each new task keeps a frozen copy of the encoder, and the feature map joins all their channels."""

    @abstractmethod
    def grow(self, classes: int) -> None:
        """Adds a task's classes."""

    @abstractmethod
    def forward(self, feature_map: Tensor) -> Output: ...

    @abstractmethod
    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        """The parameters of one task's classes. All others form the group `shared`."""


class PrototypeHead(Head):
    """A head whose logits are sums over prototypes' best matches. Its output has all the optional maps."""

    sources: Tensor
    """(classes, prototypes per class, 3): the image in its task's `Context.train`, row and column of the patch that
    each prototype was last projected onto; or −1."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sources", torch.empty(0, dtype=torch.long))

    @abstractmethod
    def contributions(self, output: Output, label: int) -> Tensor:
        """(batch, classes, prototypes per class): each prototype's term in the logit of `label`."""
