"""Learning to prompt: L2P (Wang et al., CVPR 2022)."""

import torch
from torch import Tensor

from cil_bench.api import Network, Part, TrainingStep
from cil_methods.prompts.options import PromptPoolOptions
from cil_methods.prompts.prompting import KEY_MATCH, Prompter, Slot, SlotReader, cosines, uniform


def voted(choices: Tensor, candidates: int) -> Tensor:
    """Replaces each image's (batch, count) choices by the batch's commonest ones. Of equals, the first wins."""
    votes = (choices[..., None] == torch.arange(candidates, device=choices.device)).sum((0, 1))
    return votes.argsort(descending=True, stable=True)[: choices.shape[1]].expand_as(choices)


class _Tokens(SlotReader):
    """Puts the prompts in front of the image's tokens."""

    def before(self, inputs: Tensor) -> Tensor:
        prompts = self.slot.prompts
        return inputs if prompts is None else torch.cat([prompts.to(inputs.dtype), inputs], 1)


class _Readout(SlotReader):
    """Every token becomes the prompts' mean, so that the model's own pooling, whichever it is, reads that."""

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        prompts = self.slot.prompts
        if prompts is None:
            return output
        count = prompts.shape[1]
        return output[:, :count].mean(1, keepdim=True).expand_as(output[:, count:])


class KeyedPrompts(Prompter):
    """Holds L2P's prompts and their keys, and gives an image those whose keys are nearest to its query."""

    def __init__(self, slot: Slot, options: PromptPoolOptions, width: int) -> None:
        super().__init__([slot])
        self.options = options
        self.tokens = uniform(options.size, options.length, width)
        self.keys = uniform(options.size, width)

    def choose(self, matches: Tensor) -> Tensor:
        """Returns the (batch, chosen) prompts to use, from the (batch, prompts) cosines with their keys."""
        own = matches.topk(self.options.chosen).indices
        return voted(own, len(self.keys)) if self.training and self.options.training_vote else own

    def prompts(self, query: Tensor) -> tuple[list[Tensor], dict[str, Tensor]]:
        matches = cosines(query, self.keys)
        chosen = self.choose(matches)
        return [self.tokens[chosen].flatten(1, 2)], {KEY_MATCH: matches.gather(1, chosen).sum(1)}


class PromptPool(Part):
    """Wraps the backbone in `KeyedPrompts`, and pulls the chosen keys towards their images' queries."""

    options: PromptPoolOptions

    def attach(self, network: Network) -> None:
        slot = Slot()
        network.add_adapter("blocks", _Tokens(slot))
        network.add_adapter("norm", _Readout(slot))
        network.wrap_backbone(KeyedPrompts(slot, self.options, network.encoder.channels))

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        return {KEY_MATCH: -self.options.key_weight * step.student.extras[KEY_MATCH].mean()}
