"""The names and options of the parts that add adapters to a frozen backbone, or predict with them."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions
from cil_methods.frozen.options import SCORER
from cil_methods.heads.options import LINEAR_LOGITS, objection_to_held_weights

Branches = Literal["one", "with_pretrained", "per_task"]


class LowRankOptions(PartOptions):
    """LoRA: adds a trained product of two thin matrices to linear layers, by default a transformer's attention."""

    name = "low_rank"
    implementation = "cil_methods.adapters.lora:LowRank"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    version = 2
    first_task_loss = False

    rank: PositiveInt = 8  # PEFT
    alpha: PositiveFloat = 8.0  # PEFT
    targets: list[str] = Field(["*.attn.qkv"], min_length=1)

    @property
    def needs_transformer(self) -> bool:  # type: ignore[override]
        """Whether a target is an attention. Others, such as ConvNeXt's `*.mlp.fc1`, need no transformer."""
        return any("attn.qkv" in pattern for pattern in self.targets)

    def layers(self) -> list[str]:
        return self.targets


class DecoupledLowRankOptions(PartOptions):
    """SD-LoRA: each task adds a low-rank update of queries and values. Later tasks train only its magnitude."""

    name = "decoupled_low_rank"
    implementation = "cil_methods.adapters.sd_lora:DecoupledLowRank"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    needs_transformer = True
    first_task_loss = False

    # Both as in its authors' code.
    rank: PositiveInt = 10
    magnitude: PositiveFloat = 0.8

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return objection_to_held_weights(parts)

    def layers(self) -> list[str]:
        return ["*.attn.qkv"]


class InterferenceFreeOptions(PartOptions):
    """InfLoRA: each task adds a low-rank update of keys and values, on directions that earlier tasks hardly use."""

    name = "interference_free"
    implementation = "cil_methods.adapters.inflora:InterferenceFree"
    needs_transformer = True
    first_task_loss = False

    # All as in its authors' code for CIFAR-100.
    rank: PositiveInt = 10
    protected: Annotated[float, Field(gt=0, lt=1)] = 0.95
    rising_tasks: PositiveInt = 10

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return objection_to_held_weights(parts)

    def layers(self) -> list[str]:
        return ["*.attn.qkv"]


class BottleneckAdaptersOptions(PartOptions):
    """AdaptFormer: a narrow perceptron beside that of each block of a transformer."""

    name = "bottleneck_adapters"
    implementation = "cil_methods.adapters.adaptformer:BottleneckAdapters"
    takes_mixed_images = True
    needs_transformer = True
    first_task_loss = False

    # These three as in AdaptFormer's code.
    width: PositiveInt = 64
    scale: PositiveFloat = 0.1
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    branches: Branches = "one"

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return objection_to_held_weights(parts) if self.branches == "per_task" else None

    def layers(self) -> list[str]:
        return ["blocks.*.norm2"]


def _objection_to_branches(parts: Mapping[str, PartOptions], needed: Branches, reason: str) -> str | None:
    adapters = parts.get(BottleneckAdaptersOptions.name)
    if isinstance(adapters, BottleneckAdaptersOptions) and adapters.branches == needed:
        return None
    return f"{reason}. Set `parts: {{bottleneck_adapters: {{branches: {needed}}}}}`."


class BranchScorerOptions(PartOptions):
    """The base of the parts that predict from several passes. `reads` is the `branches` that they need."""

    role = SCORER
    first_task = False
    reads: ClassVar[Branches]

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return _objection_to_branches(parts, self.reads, "compares embeddings of several passes")


class JoinedMeansOptions(BranchScorerOptions):
    """APER: the nearest class mean by cosine, on the pretrained and the adapted embedding side by side."""

    name = "joined_means"
    implementation = "cil_methods.adapters.branch_means:JoinedMeans"
    reads = "with_pretrained"


class SubspaceMeansOptions(BranchScorerOptions):
    """EASE: a class's cosine with its mean under its own task's adapters, and a little of those under the others'."""

    name = "subspace_means"
    implementation = "cil_methods.adapters.branch_means:SubspaceMeans"
    reads = "per_task"

    others_weight: NonNegativeFloat = 0.1  # EASE's code


class AdapterRetrievalOptions(BranchScorerOptions):
    """MOS: predicts under the adapters of the task that an image seems to be of, and revises that choice."""

    name = "adapter_retrieval"
    implementation = "cil_methods.adapters.mos:AdapterRetrieval"
    needs = (LINEAR_LOGITS,)
    reads = "per_task"
    # It copies the head once that is aligned.
    order = 2

    rounds: Annotated[int, Field(gt=0, le=100)] = 4  # MOS's code


class AdapterMergingOptions(PartOptions):
    """MOS: a task's adapters start as the last task's, and each step pulls them towards the mean of all earlier."""

    name = "adapter_merging"
    implementation = "cil_methods.adapters.mos:AdapterMerging"
    takes_mixed_images = True
    first_task = False

    share: Annotated[float, Field(ge=0, le=1)] = 0.1  # `adapter_momentum` in MOS's code

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return _objection_to_branches(parts, "per_task", "merges the adapters of several tasks")


PARTS = (
    LowRankOptions,
    DecoupledLowRankOptions,
    InterferenceFreeOptions,
    BottleneckAdaptersOptions,
    JoinedMeansOptions,
    SubspaceMeansOptions,
    AdapterRetrievalOptions,
    AdapterMergingOptions,
)
