"""SLCA's classifier alignment (Zhang et al., 2023)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Context, Output, Part
from cil_methods.covariances import floored_factor
from cil_methods.gaussians.class_gaussians import ClassGaussians
from cil_methods.gaussians.options import HeadAlignmentOptions
from cil_methods.heads.embedding import linear_head

# As in the authors' code.
_OLDEST_SCALE = 0.9
_MOMENTUM = 0.9
_WEIGHT_DECAY = 5e-4


def normalised(logits: Tensor, tasks: list[range]) -> Tensor:
    """Divides each image's (batch, classes) logits by the mean length of their blocks, one for each task."""
    blocks = logits.split([len(task) for task in tasks], 1)
    lengths = torch.stack([block.norm(dim=1) for block in blocks])
    return logits / (lengths.mean(0)[:, None] + 1e-7)


class HeadAlignment(Part):
    """Predicts with a copy of the head, which it trains after each later task on draws from all classes."""

    options: HeadAlignmentOptions
    weight: Tensor
    bias: Tensor

    def __init__(self, options: HeadAlignmentOptions) -> None:
        super().__init__(options)
        self.register_buffer("weight", torch.empty(0))
        self.register_buffer("bias", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        layer = linear_head(ctx).as_layer()
        if ctx.task:
            self._train_on_draws(layer, ctx)
        self.weight = layer.weight.detach()
        self.bias = layer.bias.detach()

    def _train_on_draws(self, layer: nn.Linear, ctx: Context) -> None:
        options = self.options
        optimizer = torch.optim.SGD(layer.parameters(), options.lr, _MOMENTUM, weight_decay=_WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
        for draws in self.draws(ctx):
            for rows in torch.randperm(len(draws)).to(draws.device).split(options.samples):
                logits = normalised(layer(draws[rows]), ctx.network.tasks) / options.temperature
                # The draws are laid out class after class.
                labels = rows // options.samples
                optimizer.zero_grad()
                functional.cross_entropy(logits, labels).backward()
                optimizer.step()
            schedule.step()

    def draws(self, ctx: Context) -> Tensor:
        """Draws (epochs, classes × samples, features) embeddings. The older a class, the more its mean is shrunk."""
        (gaussians,) = ctx.parts(ClassGaussians)
        by_class = []
        for number, task in enumerate(ctx.network.tasks, 1):
            scale = _OLDEST_SCALE + (1 - _OLDEST_SCALE) * number / len(ctx.network.tasks)
            for label in task:
                root = floored_factor(gaussians.covariances[label])
                noise = torch.randn(self.options.epochs, self.options.samples, len(root), device=root.device)
                by_class.append(scale * gaussians.class_means[label] + noise @ root.T)
        return torch.cat(by_class, 1)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return functional.linear(output.embedding, self.weight, self.bias)

    def variants(self, output: Output) -> dict[str, Tensor]:
        return {"unaligned": output.logits}
