"""DPCR's ridge classifier, whose old classes' statistics follow the backbone (He et al., 2025)."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output, Part, in_float64
from cil_methods.gaussians.options import ReconstructedRidgeOptions


def ridge_solution(gram: Tensor, right: Tensor, ridge: float) -> Tensor:
    """Solves (gram + ridge × I) x = right, for a (features, features) Gram matrix."""
    identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    return torch.linalg.solve(gram + ridge * identity, right)


def span_projection(gram: Tensor, tolerance: float) -> Tensor:
    """Returns the projection onto the directions that hold over `tolerance` of the Gram matrix's largest eigenvalue."""
    values, directions = torch.linalg.eigh(gram)
    kept = directions * (values > tolerance * values[-1])
    return kept @ kept.T


class ReconstructedRidge(Part):
    """Keeps each class's Gram matrix and sum of embeddings, moves them after each task, and fits a ridge to them.

    Attributes:
        grams: (classes, features, features).
        sums: (classes, features).
        weights: (classes, features), each of length 1.
    """

    options: ReconstructedRidgeOptions
    grams: Tensor
    sums: Tensor
    weights: Tensor

    def __init__(self, options: ReconstructedRidgeOptions) -> None:
        super().__init__(options)
        for name in ("grams", "sums", "weights"):
            self.register_buffer(name, torch.empty(0))

    @torch.no_grad()
    def end_task(self, ctx: Context) -> None:
        # As in the authors' code, the fits see augmented images, and what is stored for later tasks sees plain ones.
        before, now = _augmented_embeddings(ctx)
        members = functional.one_hot(ctx.train.labels - ctx.classes.start, len(ctx.classes)).to(now)
        gram = now.T @ now
        sums = members.T @ now
        if before is not None:
            self._move(ridge_solution(before.T @ before, before.T @ now, self.options.shift_ridge))
            gram += self.grams.to(gram.device).sum(0, dtype=gram.dtype)
            sums = torch.cat([in_float64(self.sums), sums])
        self.weights = functional.normalize(ridge_solution(gram, sums.T, self.options.ridge).T).to(self.weights)
        self._add_classes(ctx)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return output.embedding @ self.weights.T

    def _move(self, shift: Tensor) -> None:
        """Passes the old classes' statistics through the (features, features) map from old embeddings to new ones."""
        for label in range(len(self.grams)):
            gram = in_float64(self.grams[label])
            own_shift = shift
            if self.options.span_tolerance:
                own_shift = shift @ span_projection(gram, self.options.span_tolerance)
            self.grams[label] = (own_shift.T @ gram @ own_shift).to(self.grams)
            self.sums[label] = (in_float64(self.sums[label]) @ own_shift).to(self.sums)

    def _add_classes(self, ctx: Context) -> None:
        embeddings = ctx.embeddings(ctx.train)
        by_class = [embeddings[ctx.train.labels == label] for label in ctx.classes]
        self.grams = torch.cat([self.grams, torch.stack([rows.T @ rows for rows in by_class])])
        self.sums = torch.cat([self.sums, torch.stack([rows.sum(0) for rows in by_class])])


def _augmented_embeddings(ctx: Context) -> tuple[Tensor | None, Tensor]:
    """Returns the teacher's and the network's embeddings of one augmented view of each image, in float64."""
    before = []
    now = []
    for rows in torch.arange(len(ctx.train)).split(ctx.batch_size):
        step = ctx.augmented(ctx.train, rows)
        now.append(step.student.embedding)
        if ctx.task:
            before.append(step.teacher.embedding)
    return in_float64(torch.cat(before)) if before else None, in_float64(torch.cat(now))
