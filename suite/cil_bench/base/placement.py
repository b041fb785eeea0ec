"""Moves tensors between the CPU and a GPU, in the ways that are safe on Apple's GPU too."""

import torch
from torch import Tensor

APPLE_GPU = "mps"
# Apple's kernels are made for the plain layout.
_APPLE_LAYOUT = torch.contiguous_format


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copies a tensor from the CPU to the device, without waiting for an NVIDIA GPU.

    Use it in place of `non_blocking=True`, under which Apple's GPU may read a tensor that has already been freed.
    """
    return tensor.to(device, non_blocking=device.type == "cuda")


def in_float64(tensor: Tensor) -> Tensor:
    """Returns the tensor in float64. Apple's GPU has no such numbers, so from there it goes to the CPU.

    Bring a result back with `result.to(tensor)`. If it needs a gradient, change its type first and its device second.
    """
    return tensor.to(float64_device(tensor.device)).double()


def float64_device(device: torch.device) -> torch.device:
    """Returns where to keep the float64 tensors of a network that is on this device."""
    return torch.device("cpu") if device.type == APPLE_GPU else device


def quickest_layout(device: torch.device) -> torch.memory_format:
    """Returns the layout for images and convolutions' weights."""
    return _APPLE_LAYOUT if device.type == APPLE_GPU else torch.channels_last
