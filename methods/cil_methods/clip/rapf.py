"""Adaptive representation adjustment and parameter fusion: RAPF (Huang et al., 2024)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Network, Part, Phase, TrainingStep, in_float64
from cil_methods.class_means import ClassMeans
from cil_methods.clip.options import ParameterFusionOptions, TextGuidedReplayOptions
from cil_methods.covariances import covariance, floored_factor, gaussian_draws
from cil_methods.heads.text import text_head


def neighbour_hinge(cosines: Tensor, own: Tensor, neighbours: Tensor, margin: float) -> Tensor:
    """Returns how far draws of old classes are from being a `margin` nearer to their own text than to a neighbour's.

    `cosines` is (draws, classes). `own` and `neighbours` are (draws,) labels.
    """
    lead = cosines.gather(1, own[:, None]) - cosines.gather(1, neighbours[:, None])
    return (margin - lead).relu().mean()


def fused_weights(old: Tensor, new: Tensor, least_share: float) -> Tensor:
    """Blends two (outputs, inputs) matrices entry by entry, in the basis of the old one's left singular vectors.

    The more an entry has changed, the larger is the new matrix's share of it, from `least_share` up to 1.
    """
    basis = torch.linalg.svd(in_float64(old)).U.to(old)
    change = basis.T @ (new - old)
    relative_size = change.abs() / change.abs().max().clamp(min=1e-30)
    share = (relative_size + least_share).clamp(max=1)
    return old + basis @ (share * change)


def _each_repeated(labels: Tensor, count: int) -> Tensor:
    """Repeats each label in turn. The size is stated, so that a GPU need not be waited for."""
    return labels.repeat_interleave(count, output_size=len(labels) * count)


class TextGuidedReplay(ClassMeans):
    """Freezes the image tower, and keeps a Gaussian of each class's embeddings to draw from in later tasks."""

    options: TextGuidedReplayOptions
    factors: Tensor
    """(classes, width, width): the Cholesky factors of the covariances."""
    waiting: Tensor
    """The old classes, in the order in which the next steps replay them."""

    def __init__(self, options: TextGuidedReplayOptions) -> None:
        super().__init__(options)
        self.register_buffer("factors", torch.empty(0))
        self.register_buffer("waiting", torch.empty(0, dtype=torch.long))

    def attach(self, network: Network) -> None:
        network.encoder.model.requires_grad_(False)

    def begin_task(self, ctx: Context) -> None:
        old_texts, new_texts = text_head(ctx).class_texts.split([ctx.classes.start, len(ctx.classes)])
        is_near = torch.cdist(old_texts, new_texts) < self.options.threshold
        self._old_of_pairs, new_of_pairs = is_near.nonzero().T
        self._new_of_pairs = new_of_pairs + ctx.classes.start
        self._shuffle_old_classes(ctx)

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        # One cross-entropy over images and draws together takes the place of the usual one.
        return [phase.weighing({"cross_entropy": 0}) for phase in plan] if ctx.task else plan

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        if not step.ctx.task:
            return {}
        options = self.options
        head = text_head(step.ctx)
        turns = torch.arange(options.classes_per_step, device=self.waiting.device) % len(self.waiting)
        replayed = self.waiting[turns]
        drawn_logits = head.texts.logit_scale * head.cosines(self._draws(replayed, options.samples))
        logits = torch.cat([step.student.logits, drawn_logits])
        labels = torch.cat([step.batch.labels, _each_repeated(replayed, options.samples)])
        losses = {"cross_entropy": functional.cross_entropy(logits, labels)}
        if len(self._old_of_pairs):
            # The authors' code draws twice as many for a pair of neighbours.
            count = 2 * options.samples
            cosines = head.cosines(self._draws(self._old_of_pairs, count))
            own = _each_repeated(self._old_of_pairs, count)
            neighbours = _each_repeated(self._new_of_pairs, count)
            losses["hinge"] = neighbour_hinge(cosines, own, neighbours, options.margin)
        return losses

    def after_step(self, step: TrainingStep) -> None:
        self.waiting = self.waiting.roll(-self.options.classes_per_step)

    def end_epoch(self, ctx: Context) -> None:
        self._shuffle_old_classes(ctx)

    def learn(self, ctx: Context, classes: list[Tensor]) -> None:
        factors = torch.stack([floored_factor(covariance(rows)) for rows in classes])
        self.factors = torch.cat([self.factors, factors])

    def _shuffle_old_classes(self, ctx: Context) -> None:
        self.waiting = torch.randperm(ctx.classes.start).to(ctx.network.device)

    def _draws(self, labels: Tensor, count: int) -> Tensor:
        """Draws `count` embeddings for each of the (classes,) labels, class after class."""
        return gaussian_draws(self.class_means[labels], self.factors[labels], count)


class ParameterFusion(Part):
    """After each later task, replaces the weights of the head's adapter by `fused_weights`."""

    options: ParameterFusionOptions

    def begin_task(self, ctx: Context) -> None:
        self._old_weights = [weight.detach().clone() for weight in text_head(ctx).adapter.parameters()]

    @torch.no_grad()
    def end_task(self, ctx: Context) -> None:
        if ctx.task:
            for weight, old in zip(text_head(ctx).adapter.parameters(), self._old_weights, strict=True):
                weight.copy_(fused_weights(old, weight, self.options.least_share))
