from torch import nn

from cil_bench.api import Network


def held_parameters(network: Network) -> list[nn.Parameter]:
    """Those that all tasks share, and that a penalty on weights therefore holds."""
    groups = network.groups()
    return groups["backbone"] + groups["shared"] + groups["adapter"]
