"""For holding a loss against a slow, obvious calculation."""

import math

import pytest
import torch


def variable(*shape):
    return torch.rand(*shape, dtype=torch.float64, requires_grad=True)


def check(loss, expected, *prepared):
    assert loss.item() == pytest.approx(float(expected), rel=1e-5)
    assert all(gradient.abs().sum() > 0 for gradient in torch.autograd.grad(loss, prepared, retain_graph=True))


def softmax(values):
    exponentials = [math.exp(value) for value in values]
    return [value / sum(exponentials) for value in exponentials]
