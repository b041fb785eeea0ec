"""The two parts of MOS (Sun et al., 2025) that use the classes' Gaussians. Its others are in `adapters/mos.py`."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, TrainingStep
from cil_methods.covariances import floored_factor, gaussian_draws
from cil_methods.gaussians.class_gaussians import ClassGaussians
from cil_methods.gaussians.options import EmbeddingSeparationOptions, HeadRetrainingOptions
from cil_methods.heads.embedding import linear_head

# As in the authors' code.
_MOMENTUM = 0.9
_WEIGHT_DECAY = 5e-4


def separation_loss(embeddings: Tensor, temperature: float) -> Tensor:
    """Returns the cross-entropy with which each of the (rows, features) embeddings picks itself by its dot product."""
    products = embeddings @ embeddings.T / temperature
    return functional.cross_entropy(products, torch.arange(len(products), device=products.device))


class EmbeddingSeparation(Part):
    """Adds `separation_loss` on the old classes' means and the batch's embeddings together."""

    options: EmbeddingSeparationOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        embeddings = step.student.embedding
        if step.ctx.task:
            (gaussians,) = step.ctx.parts(ClassGaussians)
            embeddings = torch.cat([gaussians.class_means, embeddings])
        return {"separation": self.options.weight * separation_loss(embeddings, self.options.temperature)}


class HeadRetraining(Part):
    """After each later task, goes on training the head on equally many draws from every class."""

    options: HeadRetrainingOptions

    def end_task(self, ctx: Context) -> None:
        if not ctx.task:
            return
        options = self.options
        head = linear_head(ctx)
        (gaussians,) = ctx.parts(ClassGaussians)
        means = gaussians.class_means
        factors = torch.stack([floored_factor(covariance) for covariance in gaussians.covariances])
        optimizer = torch.optim.SGD(head.layers.parameters(), options.lr, _MOMENTUM, weight_decay=_WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
        for _ in range(options.epochs):
            draws = gaussian_draws(means, factors, options.samples)
            for rows in torch.randperm(len(draws)).to(draws.device).split(options.samples):
                # The draws are laid out class after class.
                labels = rows // options.samples
                functional.cross_entropy(head.classify(draws[rows])[..., 0], labels).backward()
                optimizer.step()
                optimizer.zero_grad()
            schedule.step()
