import torch
from torch import Tensor

from cil_bench.api import Context, Part
from cil_methods.heads.protopnet import ProtoPNetHead
from cil_methods.icicle.options import ProjectionOptions


class Projection(Part):
    options: ProjectionOptions
    sources: Tensor
    """(classes, prototypes, 3): the image among its class's files, row and column of each prototype, or −1."""

    def __init__(self, options: ProjectionOptions) -> None:
        super().__init__(options)
        self.register_buffer("sources", torch.empty(0, dtype=torch.long))

    def begin_task(self, ctx: Context) -> None:
        unprojected = self.sources.new_full((*_new_prototypes(ctx).shape[:2], 3), -1)
        self.sources = torch.cat([self.sources, unprojected])

    def end_epoch(self, ctx: Context) -> None:
        if ctx.epoch % self.options.every == 0 or (self.options.at_end and ctx.epoch == ctx.epochs):
            self._project(ctx)

    @torch.no_grad()
    def _project(self, ctx: Context) -> None:
        prototypes = _new_prototypes(ctx)
        distances, positions, patches = [], [], []
        for batch, output in ctx.outputs(ctx.train):
            assert output.distances is not None and output.patches is not None
            images = torch.arange(len(batch.labels), device=prototypes.device)
            nearest = output.distances[images, batch.labels].flatten(2).min(2)
            distances.append(nearest.values)
            positions.append(nearest.indices)
            patches.append(output.patches.flatten(1, 2)[images[:, None], nearest.indices])
            width = output.patches.shape[2]
        distance, position, patch = torch.cat(distances), torch.cat(positions), torch.cat(patches)
        labels, files = ctx.train.labels.to(prototypes.device), torch.from_numpy(ctx.train.rows).to(prototypes.device)
        slots = torch.arange(prototypes.shape[1], device=prototypes.device)
        for index, label in enumerate(ctx.classes):
            image = distance.masked_fill((labels != label)[:, None], torch.inf).argmin(0)
            prototypes[index] = patch[image, slots]
            where = position[image, slots]
            self.sources[label] = torch.stack([files[image], where // width, where % width], 1)


def _new_prototypes(ctx: Context) -> Tensor:
    assert isinstance(ctx.network.head, ProtoPNetHead)
    return ctx.network.head.prototypes[-1]
