"""A stretch of training with one optimiser."""

import math
from dataclasses import dataclass, replace
from typing import get_args

import torch

from cil_bench.data.images import Images
from cil_bench.networks.network import Network
from cil_bench.plugin import Group
from cil_bench.spec.schema import Train


@dataclass(frozen=True)
class Phase:
    name: str
    data: Images
    epochs: int
    rates: dict[Group, float]
    """The learning rate of each parameter group. Groups left out are frozen."""
    optimizer: str
    schedule: str

    def only(self, *groups: Group) -> "Phase":
        return replace(self, rates={group: rate for group, rate in self.rates.items() if group in groups})

    def without(self, *groups: Group) -> "Phase":
        return self.only(*(group for group in self.rates if group not in groups))


def main_phase(train: Train, data: Images) -> Phase:
    rates = {group: train.lr * train.lr_scale.get(group, 1.0) for group in get_args(Group)}
    return Phase("main", data, train.epochs, {g: r for g, r in rates.items() if r}, train.optimizer, train.schedule)


def make_optimizer(phase: Phase, train: Train, network: Network) -> torch.optim.Optimizer | None:
    """`None` if the phase leaves nothing to train."""
    groups = [
        {"params": parameters, "lr": phase.rates[group], "initial_lr": phase.rates[group]}
        for group, parameters in network.groups().items()
        if parameters and group in phase.rates
    ]
    if not groups:
        return None
    if phase.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=train.momentum, weight_decay=train.weight_decay, fused=True)
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[phase.optimizer]
    return kind(groups, weight_decay=train.weight_decay, fused=True)


def rate_factor(phase: Phase, train: Train, epoch: int) -> float:
    """A function of the epoch alone, so a schedule has no state to store."""
    if phase.schedule == "cosine":
        return (1 + math.cos(math.pi * epoch / phase.epochs)) / 2
    if phase.schedule == "step":
        return train.step_factor ** (epoch // train.step_epochs)
    return 1.0
