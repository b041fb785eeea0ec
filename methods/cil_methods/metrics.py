"""The metrics that ship with the suite. They use the same interface as anyone else's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cil_bench.plugin import Metric

# Listing the plug-ins must not import torch.
if TYPE_CHECKING:
    from torch import Tensor

_BINS = 15


def calibration_error(scores: "Tensor", labels: "Tensor", tasks: Sequence[range]) -> float:
    """Returns the expected calibration error of (images, classes) logits (Guo et al., 2017, equation 3).

    The images are sorted into equally wide bins by the probability of their predicted class. The error is the gap
    between a bin's accuracy and its mean probability, averaged over the images.
    """
    confidence, predictions = scores.double().softmax(1).max(1)
    # A bin includes its upper edge, and not its lower one.
    bins = (confidence * _BINS).ceil().long() - 1
    gaps = (predictions == labels).double() - confidence
    return float(bins.bincount(gaps).abs().sum() / len(labels))


METRICS = [
    Metric(
        "calibration_error",
        calibration_error,
        title="Calibration error",
        definition="The mean gap between the softmax's confidence and the accuracy after the last task, in 15 bins.",
        lower_is_better=True,
        is_fraction=True,
        is_detail=True,
        needs_logits=True,
    )
]
