"""Keeps a frozen backbone's passes over the scored images from one evaluation to the next.

After every task, all earlier tasks' images are scored again. A prompt's query is then what it was before, and so is the
embedding under an earlier task's adapters. A kept pass has the same batch as a new one, so no number depends on it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from weakref import WeakKeyDictionary

from torch import Tensor

from cil_bench.data.images import Images
from cil_bench.networks.adapter import Recall
from cil_bench.networks.pretrained import weights_hash
from cil_bench.training.learner import Learner

KEPT_BYTES = 2**30

# One batch's embeddings, by the names and the hash of the adapters' tensors that decided them.
_Passes = dict[tuple[str, ...], Tensor]


class KeptPasses:
    """Holds the passes of each set's latest scoring. They are freed together with that set."""

    def __init__(self) -> None:
        self._by_set: WeakKeyDictionary[Images, list[_Passes]] = WeakKeyDictionary()
        # This is the hash of the backbone's weights, or `None` if its passes cannot be kept.
        self._backbone: str | None = None

    def begin_evaluation(self, learner: Learner) -> None:
        """Forgets all passes if this learner's backbone is not the one that ran them."""
        encoder = learner.network.encoder
        # Whole feature maps would fill the memory within one set.
        is_keepable = encoder.map_size == (1, 1) and encoder.may_recall_passes
        backbone = learner.backbone_hash() if is_keepable else None
        if backbone != self._backbone:
            self._by_set.clear()
        self._backbone = backbone

    def recalls(self, images: Images) -> Iterator[Recall | None]:
        """Yields without end what `Encoder.recalling` needs for each batch of one scoring of the images, in order."""
        if self._backbone is None:
            yield from repeat(None)
        earlier = iter(self._by_set.pop(images, []))
        kept: list[_Passes] = []
        if self._bytes() < KEPT_BYTES:
            self._by_set[images] = kept
        while True:
            kept.append({})
            yield partial(_recall, next(earlier, {}), kept[-1])

    def _bytes(self) -> int:
        batches = [passes for of_set in self._by_set.values() for passes in of_set]
        return sum(embeddings.nbytes for passes in batches for embeddings in passes.values())


def _recall(earlier: _Passes, kept: _Passes, deciding: dict[str, Tensor], run: Callable[[], Tensor]) -> Tensor:
    """Takes the pass from the `earlier` scoring, or else runs it, and adds it to those that are `kept`."""
    key = (*deciding, weights_hash(deciding))
    # A class token is a view, which would keep all the other tokens in memory.
    kept[key] = earlier[key] if key in earlier else run().clone()
    return kept[key]
