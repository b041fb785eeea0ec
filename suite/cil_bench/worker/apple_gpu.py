"""Decides whether trials may use Apple's GPU.

Its kernels have given wrong gradients without an error in several versions of torch and macOS. So it must first agree
with the CPU on the kinds of operation that trials use.
"""

import copy
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.base.placement import APPLE_GPU

_TOLERANCE = 1e-3


@cache
def objection() -> str | None:
    """Says why Apple's GPU must not be used on this machine, or returns `None`."""
    if not torch.backends.mps.is_available():
        return "torch finds none"
    return disagreement(torch.device(APPLE_GPU))


def disagreement(device: torch.device) -> str | None:
    """Says how a small training step on the device differs from the CPU's, or returns `None`."""
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        model = nn.Sequential(nn.Conv2d(3, 8, 3, 2, bias=False), nn.BatchNorm2d(8), nn.SiLU(), nn.MaxPool2d(2))
        images = torch.rand(4, 3, 16, 16)
        expected = _results(copy.deepcopy(model), images)
        try:
            found = _results(model.to(device), images.to(device))
        except (RuntimeError, TypeError) as error:
            return f"a trial step fails there: {str(error).splitlines()[0].rstrip('.')}"
    for name, values in expected.items():
        # Written with `not`, this takes NaN for a fault too.
        if not (found[name].cpu() - values).norm() <= _TOLERANCE * values.norm():
            return f"it disagrees with the CPU on {name}"
    return None


def _results(model: nn.Module, images: Tensor) -> dict[str, Tensor]:
    """Takes a step through a convolution, a norm and attention, and then solves as the closed-form methods do."""
    sgd = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, fused=True)
    # With the usual epsilon, Adam would turn a rounding error in a tiny gradient into a whole step.
    adam = torch.optim.Adam(model.parameters(), lr=0.1, eps=1e-2, fused=True)
    tokens = model(images).flatten(2).mT[:, None]
    embeddings = functional.scaled_dot_product_attention(tokens, tokens, tokens).mean((1, 2))
    functional.cross_entropy(embeddings, torch.arange(len(images), device=images.device)).backward()
    gradient = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])
    sgd.step()
    adam.step()
    rows = embeddings.detach()
    gram = rows.T @ rows + torch.eye(rows.shape[1], device=images.device)
    return {
        "a forward pass": rows,
        "gradients": gradient,
        "the optimisers' steps": torch.cat([weight.detach().flatten() for weight in model.parameters()]),
        "a Cholesky factor": torch.linalg.cholesky_ex(gram).L,
        "eigenvalues": torch.linalg.eigvalsh(gram),
    }
