"""Gets prompts into a transformer whose code knows nothing of them.

A `Prompter` chooses a batch's prompts and puts them in `Slot`s. `SlotReader`s at the layers take them from there.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Adapter, Network

KEY_MATCH = "key_match"


@dataclass
class Slot:
    """Holds a batch's prompts during a prompted pass. While it is empty, the layers that read it change nothing."""

    prompts: Tensor | None = None


class Prompter(Adapter):
    """Runs the backbone twice: as it is, for a query, and then with the prompts that the query selects."""

    def __init__(self, slots: list[Slot]) -> None:
        super().__init__()
        self._slots = slots

    def prompts(self, query: Tensor) -> tuple[Sequence[Tensor], dict[str, Tensor]]:
        """Returns what goes into each slot for (batch, features) queries, and the extras that the losses need."""
        raise NotImplementedError

    def deciding_tensors(self) -> Iterable[Tensor]:
        return ()

    def around(self, backbone: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        with torch.no_grad():
            query = backbone(inputs).float().mean((2, 3))
        with torch.autocast(query.device.type, enabled=False):
            prompts, extras = self.prompts(query)
        try:
            for slot, of_slot in zip(self._slots, prompts, strict=True):
                slot.prompts = of_slot
            feature_map = backbone(inputs)
        finally:
            for slot in self._slots:
                slot.prompts = None
        for name, value in extras.items():
            self.offer(name, value)
        return feature_map


def uniform(*shape: int) -> nn.Parameter:
    """Makes a parameter that starts uniformly between −1 and 1."""
    return nn.Parameter(2 * torch.rand(shape) - 1)


def cosines(query: Tensor, keys: Tensor) -> Tensor:
    """Returns the (batch, keys) cosines between (batch, features) queries and (keys, features) keys."""
    return functional.normalize(query) @ functional.normalize(keys).T


class SlotReader(Adapter):
    """The base of the adapters that put a slot's prompts into one layer."""

    def __init__(self, slot: Slot) -> None:
        super().__init__()
        self.slot = slot

    def deciding_tensors(self) -> Iterable[Tensor] | None:
        """Prompts differ from batch to batch, so only the pass for the query is worth keeping."""
        return () if self.slot.prompts is None else None


class _Placeholders(SlotReader):
    """Gives an attention layer a blank token for each of the prefix's tokens, and drops their outputs."""

    def before(self, inputs: Tensor) -> Tensor:
        prefix = self.slot.prompts
        return inputs if prefix is None else functional.pad(inputs, (0, 0, prefix.shape[1], 0))

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        prefix = self.slot.prompts
        return output if prefix is None else output[:, prefix.shape[1] :]


class _KeysAndValues(SlotReader):
    """Makes an attention's qkv projection give the prefix as the keys and values of those blank tokens."""

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        prefix = self.slot.prompts
        if prefix is None:
            return output
        with_queries = functional.pad(prefix.to(output.dtype), (prefix.shape[2] // 2, 0))
        return torch.cat([with_queries, output[:, prefix.shape[1] :]], 1)


def prefix_slots(network: Network, blocks: Sequence[int]) -> tuple[list[Slot], int]:
    """Adds a slot to the attention of each of these blocks. It returns the slots, and the width of a prefix.

    A prefix is (batch, length, width), and its last axis holds keys and then values.
    """
    slots = [Slot() for _ in blocks]
    for block, slot in zip(blocks, slots, strict=True):
        network.add_adapter(f"blocks.{block}.attn", _Placeholders(slot))
        network.add_adapter(f"blocks.{block}.attn.qkv", _KeysAndValues(slot))
    (projection,) = network.layers(f"blocks.{blocks[0]}.attn.qkv").values()
    return slots, 2 * len(projection.get_parameter("weight")) // 3
