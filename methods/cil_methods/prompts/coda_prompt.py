"""CODA-Prompt (Smith et al., 2023)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cil_bench.api import Network, Part, TrainingStep
from cil_methods.prompts.options import ComposedPromptsOptions
from cil_methods.prompts.prompting import Prompter, Slot, prefix_slots

_OVERLAP = "component_overlap"


@torch.no_grad()
def new_directions(earlier: Tensor, count: int) -> Tensor:
    """Draws `count` unit rows for each block of (blocks, rows, width), each orthogonal to the rows before it."""
    rows = functional.normalize(earlier, dim=2)
    for draw in torch.randn(count, len(rows), 1, rows.shape[2]).to(rows):
        orthogonal = draw - draw @ rows.mT @ rows
        rows = torch.cat([rows, functional.normalize(orthogonal, dim=2)], 1)
    return rows[:, -count:].clone()


def overlap(rows: Tensor) -> Tensor:
    """Returns CODA-Prompt's orthogonality loss on (blocks, rows, width): the blocks' sum of the mean (RRᵀ − I)²."""
    return (rows @ rows.mT - torch.eye(rows.shape[1], device=rows.device)).square().mean((1, 2)).sum()


class Components(Prompter):
    """Gives each block a weighted sum of all tasks' components.

    A component is a prefix, a key, and an attention, which is a weight for each feature of the query.
    """

    def __init__(self, slots: list[Slot], options: ComposedPromptsOptions, width: int, features: int) -> None:
        super().__init__(slots)
        self.options = options
        self._widths = (options.length * width, features, features)
        self.prefixes = nn.ParameterList()
        self.keys = nn.ParameterList()
        self.attentions = nn.ParameterList()
        """For each task, (blocks, components, width)."""

    def grow(self, classes: int) -> None:
        for by_task, width in zip(self._kinds(), self._widths, strict=True):
            earlier = torch.cat(list(by_task), 1) if by_task else torch.empty(len(self.options.blocks), 0, width)
            by_task.append(new_directions(earlier, self.options.components_per_task))

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return [by_task[-1] for by_task in self._kinds()]

    def prompts(self, query: Tensor) -> tuple[tuple[Tensor, ...], dict[str, Tensor]]:
        kinds = [torch.cat(list(by_task), 1) for by_task in self._kinds()]
        prefixes, keys, attentions = kinds
        # The cosine between each key and the query weighted by its attention, without forming the weighted queries.
        lengths = (query.square() @ attentions.square().mT).clamp(min=1e-24).sqrt()
        shares = query @ (attentions * functional.normalize(keys, dim=2)).mT / lengths
        extras = {_OVERLAP: torch.stack([overlap(rows) for rows in kinds]).sum()} if self.options.orthogonality else {}
        return (shares @ prefixes).unflatten(2, (self.options.length, -1)).unbind(), extras

    def _kinds(self) -> tuple[nn.ParameterList, ...]:
        return self.prefixes, self.keys, self.attentions


class ComposedPrompts(Part):
    """Wraps the backbone in `Components`, and adds their `overlap` if the options give it a weight."""

    options: ComposedPromptsOptions

    def attach(self, network: Network) -> None:
        slots, width = prefix_slots(network, self.options.blocks)
        network.wrap_backbone(Components(slots, self.options, width, network.encoder.channels))

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        weight = self.options.orthogonality
        return {_OVERLAP: weight * step.student.extras[_OVERLAP]} if weight else {}
