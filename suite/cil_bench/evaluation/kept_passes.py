"""Keeps a frozen backbone's passes over the scored images from one evaluation to the next.

After every task, all earlier tasks' images are scored again. A prompt's query is then what it was before, and so is the
embedding under an earlier task's adapters. A kept pass has the same batch as a new one, so no number depends on it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from cil_bench.base.placement import to_device
from cil_bench.data.images import Images
from cil_bench.networks.adapter import Recall
from cil_bench.networks.pretrained import weights_hash
from cil_bench.training.learner import Learner

KEPT_BYTES = 2**30

# A pass is known by the names and the hash of the adapters' tensors that decide it.
_Key = tuple[str, ...]
# These are one batch's embeddings, on the CPU.
_Passes = dict[_Key, Tensor]


class KeptPasses:
    """Holds the passes of each set's latest scoring. They are freed together with that set."""

    def __init__(self) -> None:
        self._by_set: WeakKeyDictionary[Images, list[_Passes]] = WeakKeyDictionary()
        # This is the hash of the backbone's weights, or `None` if its passes cannot be kept.
        self._backbone: str | None = None
        self._device = torch.device("cpu")
        # These two last for one evaluation. Each hash is held with its tensors, so that no others get their ids.
        self._hashes: dict[tuple[tuple[int, int], ...], tuple[str, dict[str, Tensor]]] = {}
        self._repeats: dict[_Key, bool] = {}

    def begin_evaluation(self, learner: Learner) -> None:
        """Forgets all passes if this learner's backbone is not the one that ran them."""
        backbone = learner.backbone_hash() if learner.network.encoder.may_recall_passes else None
        if backbone != self._backbone:
            self._by_set.clear()
        self._backbone = backbone
        self._device = learner.network.device
        self._hashes.clear()
        self._repeats.clear()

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
            yield partial(self._recall, next(earlier, {}), kept[-1])

    def _recall(
        self, earlier: _Passes, kept: _Passes, deciding: dict[str, Tensor], run: Callable[[], Tensor]
    ) -> Tensor:
        """Takes the pass from the `earlier` scoring, or else runs it, and adds it to those that are `kept`.

        Each kind of pass is run again for one batch of an evaluation, in case an adapter depends on more than it says.
        """
        key = self._key(deciding)
        if key in earlier and self._repeats.get(key):
            kept[key] = earlier[key]
            return to_device(kept[key], self._device)
        embeddings = run()
        # A class token is a view, which would keep all the other tokens in memory.
        kept[key] = embeddings.cpu().clone()
        if key in earlier:
            self._repeats.setdefault(key, torch.equal(kept[key], earlier[key]))
        return embeddings

    def _key(self, deciding: dict[str, Tensor]) -> _Key:
        """Names a pass. It hashes the same tensors only once, because that makes a GPU wait."""
        identities = tuple((id(tensor), tensor._version) for tensor in deciding.values())
        if identities not in self._hashes:
            # NumPy, which the hash reads, has no bfloat16.
            as_floats = {name: tensor.detach().float() for name, tensor in deciding.items()}
            self._hashes[identities] = weights_hash(as_floats), deciding
        return *deciding, self._hashes[identities][0]

    def _bytes(self) -> int:
        batches = [passes for of_set in self._by_set.values() for passes in of_set]
        return sum(embeddings.nbytes for passes in batches for embeddings in passes.values())
