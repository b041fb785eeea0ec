"""DualPrompt (Wang et al., ECCV 2022)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from cil_bench.api import Network, Part, TrainingStep
from cil_methods.prompts.options import DualPromptsOptions
from cil_methods.prompts.prompting import KEY_MATCH, Prompter, Slot, cosines, prefix_slots, uniform


class GeneralAndExperts(Prompter):
    """Gives some blocks the general prefix, which all tasks share, and others one task's expert prefix."""

    def __init__(self, slots: list[Slot], options: DualPromptsOptions, width: int, features: int) -> None:
        super().__init__(slots)
        self.general = uniform(len(options.general_blocks), options.general_length, width)
        self.experts = nn.ParameterList()
        self.keys = nn.ParameterList()
        self._expert_shape = (len(options.expert_blocks), options.expert_length, width)
        self._features = features

    def grow(self, classes: int) -> None:
        """Adds an expert, which starts as the last one ended, and a random key for it."""
        self.experts.append(self.experts[-1].detach().clone() if self.experts else uniform(*self._expert_shape))
        self.keys.append(uniform(self._features))

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        return self.general, self.experts[-1], self.keys[-1]

    def choose(self, matches: Tensor) -> Tensor:
        """Returns each image's expert as (batch, 1): the newest in training, and else that of the nearest key."""
        nearest = matches.argmax(1, keepdim=True)
        return torch.full_like(nearest, len(self.keys) - 1) if self.training else nearest

    def prompts(self, query: Tensor) -> tuple[list[Tensor], dict[str, Tensor]]:
        matches = cosines(query, torch.stack(list(self.keys)))
        chosen = self.choose(matches)
        experts = torch.stack(list(self.experts))[chosen[:, 0]]
        general = self.general.expand(len(query), -1, -1, -1)
        return [*general.unbind(1), *experts.unbind(1)], {KEY_MATCH: matches[:, -1]}


class DualPrompts(Part):
    """Wraps the backbone in `GeneralAndExperts`, and pulls the task's key towards its images' queries."""

    options: DualPromptsOptions

    def attach(self, network: Network) -> None:
        slots, width = prefix_slots(network, self.options.general_blocks + self.options.expert_blocks)
        network.wrap_backbone(GeneralAndExperts(slots, self.options, width, network.encoder.channels))

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        return {KEY_MATCH: -self.options.key_weight * step.student.extras[KEY_MATCH].mean()}
