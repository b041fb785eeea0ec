"""RanPAC's random projection and ridge classifier (McDonnell et al., 2023), without its adapter."""

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Network, Output, Part, float64_device
from cil_methods.frozen.options import RandomRidgeOptions, can_choose_ridge
from cil_methods.frozen.ridge_algebra import add_gram, solve_ridge

_RIDGES = [10.0**exponent for exponent in range(-8, 9)]
_LARGEST_RIDGE = 1e30
# The search ends once the fit changes by less than this share. In float32, weaker ridges only add rounding error.
_SETTLED = {torch.float32: 0.01, torch.float64: 0.0}
# Until a task can choose, the ridge is this share of an image's mean squared length.
_UNCHOSEN_SHARE = 0.01


def best_ridge(features: Tensor, targets: Tensor) -> float:
    """Returns the ridge whose fit to the first 80% of the rows predicts the others best. Of equals, the largest wins.

    `features` is (images, features), and `targets` is (images, classes).
    """
    fitted = max(1, int(0.8 * len(features)))
    rows = features[:fitted]
    # With fewer rows than features, the dual form has the smaller matrix.
    is_dual = fitted < features.shape[1]
    gram = add_gram(None, rows.T if is_dual else rows)
    right = targets[:fitted] if is_dual else rows.T @ targets[:fitted]
    fits: dict[float, Tensor] = {}
    for ridge in reversed(_RIDGES):
        fit = solve_ridge(gram, ridge, right)
        if fit is None:
            break
        if fits:
            previous = fits[min(fits)]
            if (fit - previous).norm() < _SETTLED[fit.dtype] * fit.norm():
                break
        fits[ridge] = fit
    if not fits:
        return _RIDGES[-1]
    weights = torch.cat(list(fits.values()), 1)
    if is_dual:
        weights = (weights.T @ rows).T
    predicted = (features[fitted:] @ weights).unflatten(1, (len(fits), -1))
    errors = (predicted - targets[fitted:, None]).square().sum((0, 2))
    return list(fits)[int(errors.argmin())]


class RandomRidge(Part):
    """Sums the Gram matrix and class sums of randomly expanded embeddings over the tasks, and solves for weights."""

    options: RandomRidgeOptions
    projection: Tensor
    gram: Tensor
    class_sums: Tensor
    weights: Tensor

    def attach(self, network: Network) -> None:
        self._chosen = 0.0
        self._images = 0
        device = network.device
        width = self.options.width if self.options.expand else 0
        self.register_buffer("projection", torch.randn(network.encoder.channels, width).to(device))
        dtype = getattr(torch, self.options.precision)
        solving_device = float64_device(device) if dtype == torch.float64 else device
        for name in ("gram", "class_sums", "weights"):
            self.register_buffer(name, torch.empty(0, dtype=dtype, device=solving_device))

    def end_task(self, ctx: Context) -> None:
        shuffled = ctx.train.subset(torch.randperm(len(ctx.train)))
        features = self._expanded(ctx.embeddings(shuffled))
        targets = functional.one_hot(shuffled.labels - ctx.classes.start, len(ctx.classes)).to(features)
        if not self.options.ridge and can_choose_ridge(len(ctx.classes), len(features)):
            self._chosen = best_ridge(features, targets)
        self._images += len(features)
        self.gram = add_gram(self.gram if ctx.task else None, features)
        self.class_sums = torch.cat([self.class_sums, targets.T @ features])
        ridge = self.options.ridge or self._chosen or _UNCHOSEN_SHARE * float(self.gram.trace()) / self._images
        # Below this floor, a singular Gram matrix would give rounding error for weights.
        ridge = max(ridge, 1e-12 * float(self.gram.trace()), 1 / _LARGEST_RIDGE)
        weights = solve_ridge(self.gram, ridge, self.class_sums.T)
        while weights is None and ridge < _LARGEST_RIDGE:
            ridge *= 10
            weights = solve_ridge(self.gram, ridge, self.class_sums.T)
        # The evaluator reports scores that are NaN.
        self.weights = self.class_sums.T * torch.nan if weights is None else weights

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return (self._expanded(output.embedding) @ self.weights).to(output.embedding)

    def get_extra_state(self) -> tuple[float, int]:
        return self._chosen, self._images

    def set_extra_state(self, state: tuple[float, int]) -> None:
        self._chosen, self._images = state

    def _expanded(self, embeddings: Tensor) -> Tensor:
        if self.options.expand:
            embeddings = (embeddings @ self.projection).relu_()
        return embeddings.to(self.gram.device).to(self.gram.dtype)
