"""The head, which turns a feature map into class scores, and its output."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Output:
    """What a network makes of a batch. Every head gives `logits` and `embedding`, and the rest is optional.

    Attributes:
        logits: (batch, classes seen).
        embedding: (batch, features). Parts that work with features, such as class means, read this.
        view_logits: (batch, classes, views), if the head also tells transformed views apart. View 0 is `logits`.
        patches: (batch, height, width, depth). A `PrototypeHead` compares its prototypes with these.
        distances: (batch, classes, prototypes per class, height, width), from each prototype to each patch.
        similarities: Shaped like `distances`. These maps are the explanations whose IoU is measured.
        extras: Tensors by name: the layers that parts have asked the network to `record`, and whatever adapters and
            the head offer.
    """

    logits: Tensor
    embedding: Tensor
    view_logits: Tensor | None = None
    patches: Tensor | None = None
    distances: Tensor | None = None
    similarities: Tensor | None = None
    extras: Mapping[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class ClassTexts:
    """What a CLIP's text tower makes of the names of the classes seen, and what is needed to compare images with them.

    Attributes:
        embeddings: (classes seen, templates, width), each of unit length.
        projection: (channels, width). It takes the backbone's embedding of an image into the same space.
        logit_scale: The factor by which CLIP turns cosines into logits.
    """

    embeddings: Tensor
    projection: Tensor
    logit_scale: float


class Head(nn.Module, ABC):
    """Turns the backbone's feature map into an `Output`, and grows as classes arrive.

    Subclass it, and declare the subclass with a `HeadOptions`. It is built without classes, as
    `implementation(options, channels)`. To restore a checkpoint it is built anew and grown again, task by task.

    Attributes:
        class_names: The names of the classes seen, by label. In `grow`, the new classes are already its last.
        texts: Those names as a CLIP embeds them, on the CPU. Only a head with `TextHeadOptions` has this, from its
            first `grow` on.
        expands_encoder: If a subclass sets it, each task with new classes keeps a frozen copy of the encoder, and the
            feature map joins the channels of all of them.
    """

    class_names: tuple[str, ...] = ()
    texts: ClassTexts
    expands_encoder = False

    @abstractmethod
    def grow(self, classes: int) -> None:
        """Adds outputs for so many new classes. It is not called for a task that brings none."""

    @abstractmethod
    def forward(self, feature_map: Tensor) -> Output:
        """Classifies a (batch, channels, height, width) map, which is float32 whatever the backbone's precision."""

    @abstractmethod
    def task_parameters(self, task: int) -> Iterable[nn.Parameter]:
        """Returns the parameters that one call of `grow` added for its classes. All others form the group `shared`.

        `task` counts those calls from 0.
        """


class PrototypeHead(Head):
    """A head whose logits are sums over prototypes' best matches. Its output has all the optional maps.

    Attributes:
        sources: (classes, prototypes per class, 3). For each prototype, the patch that it was last projected onto: the
            image's position in its task's `Context.train`, the row and the column. They are −1 if there is none.
    """

    sources: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sources", torch.empty(0, dtype=torch.long))

    @abstractmethod
    def contributions(self, output: Output, label: int) -> Tensor:
        """Returns each prototype's term in the logit of `label`, as (batch, classes, prototypes per class)."""
