"""Counts the floating-point operations of one prediction."""

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from cil_bench.base.placement import APPLE_GPU
from cil_bench.training.learner import Learner


def prediction_flops(learner: Learner, image: Tensor) -> int | None:
    """Returns the operations in the matrix products and convolutions from a (1, 3, size, size) image to its scores.

    Returns `None` on Apple's GPU, which has kernels that the counter does not know.
    """
    if image.device.type == APPLE_GPU:
        return None
    # The counter takes a second to import, and a search's trials never need it.
    from torch.utils.flop_counter import FlopCounterMode

    # The counter fails on a view of a trainable weight, such as PiT's class token, so all are frozen meanwhile.
    trainable = [parameter for parameter in learner.network.parameters() if parameter.requires_grad]
    for parameter in trainable:
        parameter.requires_grad_(False)
    # The counter does not know the CPU's fused attention, so attention runs as plain matrix products.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        learner.scores(learner.output_for(image))
    for parameter in trainable:
        parameter.requires_grad_()
    return counter.get_total_flops()
