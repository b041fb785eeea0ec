"""PASS's self-supervision, in which the head must also tell how an image was turned."""

import torch

from cil_bench.api import Batch, Context, Network, Part, quickest_layout, to_device
from cil_methods.classification.options import RotationsOptions
from cil_methods.heads.embedding import EmbeddingHead

TURNS = 4


class Rotations(Part):
    """Turns each batch's images by quarter turns: every image in all four ways, or each in one random way."""

    options: RotationsOptions
    _is_on = True

    def attach(self, network: Network) -> None:
        assert isinstance(network.head, EmbeddingHead)
        network.head.views = TURNS
        network.head.views_in_later_tasks = self.options.later_tasks

    def begin_task(self, ctx: Context) -> None:
        self._is_on = self.options.later_tasks or not ctx.task

    def prepare(self, batch: Batch) -> Batch:
        if not self._is_on:
            return batch
        count = len(batch.labels)
        device = batch.labels.device
        if self.options.per_image == TURNS:
            turns = torch.arange(TURNS).repeat_interleave(count)
            rows = torch.arange(count).repeat(TURNS)
        else:
            turns = torch.randint(TURNS, (count,))
            rows = torch.arange(count)
        turns = to_device(turns, device)
        rows = to_device(rows, device)
        turned = torch.stack([batch.images.rot90(turn, (2, 3)) for turn in range(TURNS)])
        images = turned[turns, rows].contiguous(memory_format=quickest_layout(device))
        remembered = {name: values[rows] for name, values in batch.remembered.items()}
        return Batch(images, batch.labels[rows], turns, remembered)
