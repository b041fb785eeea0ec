import torch

from cil_bench.api import Batch, Network, Part
from cil_methods.classification.options import RotationsOptions
from cil_methods.heads.embedding import EmbeddingHead

TURNS = 4


class Rotations(Part):
    options: RotationsOptions

    def attach(self, network: Network) -> None:
        assert isinstance(network.head, EmbeddingHead)
        network.head.views = TURNS

    def prepare(self, batch: Batch) -> Batch:
        count, device = len(batch.labels), batch.labels.device
        if self.options.per_image == TURNS:
            turns, rows = torch.arange(TURNS).repeat_interleave(count), torch.arange(count).repeat(TURNS)
        else:
            turns, rows = torch.randint(TURNS, (count,)), torch.arange(count)
        turns, rows = turns.to(device, non_blocking=True), rows.to(device, non_blocking=True)
        turned = torch.stack([batch.images.rot90(turn, (2, 3)) for turn in range(TURNS)])
        images = turned[turns, rows].contiguous(memory_format=torch.channels_last)
        return Batch(images, batch.labels[rows], turns, {name: kept[rows] for name, kept in batch.remembered.items()})
