"""ProtoPNet's projection (Chen et al., 2019), which makes every prototype a real patch of a training image."""

import torch

from cil_bench.api import Context, Part, Phase
from cil_methods.heads.patch_matching import matching_head
from cil_methods.prototypes.options import ProjectionOptions


@torch.no_grad()
def project(ctx: Context) -> None:
    """Moves each of this task's prototypes to its class's nearest patch, and notes the source in `head.sources`."""
    head = matching_head(ctx)
    prototypes = head.prototypes[-1]
    # For each image and each prototype of its class: the distance to the nearest patch, its position, and the patch.
    distances = []
    positions = []
    patches = []
    for batch, output in ctx.outputs(ctx.train):
        assert output.distances is not None and output.patches is not None
        images = torch.arange(len(batch.labels), device=prototypes.device)
        nearest = output.distances[images, batch.labels].flatten(2).min(2)
        distances.append(nearest.values)
        positions.append(nearest.indices)
        patches.append(output.patches.flatten(1, 2)[images[:, None], nearest.indices])
        width = output.patches.shape[2]
    distance = torch.cat(distances)
    position = torch.cat(positions)
    patch = torch.cat(patches)
    labels = ctx.train.labels.to(prototypes.device)
    slots = torch.arange(prototypes.shape[1], device=prototypes.device)
    for index, label in enumerate(ctx.classes):
        image = distance.masked_fill((labels != label)[:, None], torch.inf).argmin(0)
        prototypes[index] = patch[image, slots]
        where = position[image, slots]
        head.sources[label] = torch.stack([image, where // width, where % width], 1)


class Projection(Part):
    """Projects the prototypes every few epochs, and once more when the task's training ends."""

    options: ProjectionOptions

    def end_epoch(self, ctx: Context) -> None:
        if ctx.epoch % self.options.every == 0:
            project(ctx)
            if self.options.restarts_validation:
                ctx.restart_validation()

    def end_phase(self, ctx: Context, phase: Phase) -> None:
        if self.options.at_end and ctx.epoch == ctx.epochs:
            project(ctx)
