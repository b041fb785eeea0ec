"""Public API for implementing heads and parts. Declare them with `cil_bench.plugin`."""

from cil_bench.data.images import Batch, Images
from cil_bench.networks.adapter import Adapter
from cil_bench.networks.head import Head, Output, PrototypeHead
from cil_bench.networks.network import Network
from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.memory import Memory
from cil_bench.training.part import Part
from cil_bench.training.phase import Phase

__all__ = [
    "Adapter",
    "Batch",
    "Context",
    "Head",
    "Images",
    "Memory",
    "Network",
    "Output",
    "Part",
    "Phase",
    "PrototypeHead",
    "TrainingStep",
]
