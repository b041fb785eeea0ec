"""The public API for implementing heads and parts. `cil_bench.plugin` has the classes that declare them.

A method is a `Head` and some `Part`s. The head turns the `Network`'s feature map into an `Output`. A part's hooks get
the task's `Context`, which has its `Images` and the `Memory`, or a `TrainingStep`, which has one `Batch`. A part may
also change the `Phase`s of training, put an `Adapter` into the backbone, and keep a `NetworkCopy`. Start with
`help(Part)`.
"""

from cil_bench.base.placement import float64_device, in_float64, quickest_layout, to_device
from cil_bench.data.images import Batch, Images
from cil_bench.networks.adapter import Adapter
from cil_bench.networks.head import ClassTexts, Head, Output, PrototypeHead
from cil_bench.networks.network import Network
from cil_bench.networks.network_copy import NetworkCopy
from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.memory import Memory
from cil_bench.training.part import Part
from cil_bench.training.phase import Phase

__all__ = [
    "Adapter",
    "Batch",
    "ClassTexts",
    "Context",
    "Head",
    "Images",
    "Memory",
    "Network",
    "NetworkCopy",
    "Output",
    "Part",
    "Phase",
    "PrototypeHead",
    "TrainingStep",
    "float64_device",
    "in_float64",
    "quickest_layout",
    "to_device",
]
