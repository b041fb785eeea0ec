"""The names and options of the parts that prompt a frozen transformer."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, model_validator

from cil_bench.plugin import PartOptions
from cil_methods.heads.options import CLASS_WEIGHTS, objection_to_held_weights

Count = Annotated[int, Field(gt=0, le=1000)]


def _distinct(blocks: list[int]) -> list[int]:
    if len(set(blocks)) < len(blocks):
        raise ValueError("names a block twice.")
    return blocks


Blocks = Annotated[list[NonNegativeInt], AfterValidator(_distinct)]


def _attention_layers(blocks: list[int]) -> list[str]:
    # A model that calls `blocks` as a whole gives them nothing but tokens, and so can take more of those.
    return ["blocks", *(f"blocks.{block}.attn.qkv" for block in blocks)]


class PromptOptions(PartOptions):
    """The base of the parts that give prompts. A method can have only one of them."""

    role = "source of prompts"
    needs_transformer = True
    first_task_loss = False


class PromptPoolOptions(PromptOptions):
    """L2P: an image gets the prompts whose keys are nearest, and its embedding is the mean of their outputs."""

    name = "prompt_pool"
    implementation = "cil_methods.prompts.l2p:PromptPool"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    needs = (CLASS_WEIGHTS,)

    # The first three are as in L2P's paper, and the others as in its authors' code.
    size: Count = 10
    length: Count = 5
    chosen: Count = 5
    key_weight: NonNegativeFloat = 1.0
    training_vote: bool = True

    @model_validator(mode="after")
    def _has_enough(self) -> Self:
        if self.chosen > self.size:
            raise ValueError(f"cannot choose {self.chosen} prompts from a pool of {self.size}.")
        return self

    def layers(self) -> list[str]:
        return ["blocks", "blocks.0.attn", "norm"]


class DualPromptsOptions(PromptOptions):
    """DualPrompt: some blocks attend to a prefix that all tasks share, and others to that of the nearest task."""

    name = "dual_prompts"
    implementation = "cil_methods.prompts.dual_prompt:DualPrompts"
    task_passes = 0
    takes_mixed_images = True

    # All as in its authors' code for CIFAR-100.
    general_blocks: Blocks = [0, 1]
    expert_blocks: Annotated[Blocks, Field(min_length=1)] = [2, 3, 4]
    general_length: Count = 5
    expert_length: Count = 5
    key_weight: NonNegativeFloat = 1.0

    @model_validator(mode="after")
    def _one_kind_a_block(self) -> Self:
        if both := set(self.general_blocks) & set(self.expert_blocks):
            raise ValueError(f"block {min(both)} is in general_blocks and in expert_blocks. It takes one prompt.")
        return self

    def layers(self) -> list[str]:
        return _attention_layers(self.general_blocks + self.expert_blocks)

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return objection_to_held_weights(parts)


class ComposedPromptsOptions(PromptOptions):
    """CODA-Prompt: a block attends to a weighted sum of all tasks' prefixes."""

    name = "composed_prompts"
    implementation = "cil_methods.prompts.coda_prompt:ComposedPrompts"
    task_passes = 0
    takes_mixed_images = True

    # All as in its authors' code for 10 tasks. Their length of 8 counts keys and values.
    blocks: Annotated[Blocks, Field(min_length=1)] = [0, 1, 2, 3, 4]
    components_per_task: Count = 10
    length: Count = 4
    orthogonality: NonNegativeFloat = 0.0

    def layers(self) -> list[str]:
        return _attention_layers(self.blocks)

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return objection_to_held_weights(parts)


PARTS = (PromptPoolOptions, DualPromptsOptions, ComposedPromptsOptions)
