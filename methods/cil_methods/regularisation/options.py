"""The names and options of the distillation losses and of the penalties on weights."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions
from cil_methods.heads.options import HELD_WEIGHTS


class LogitDistillationOptions(PartOptions):
    """LwF: keeps the old classes' softened predictions as the teacher makes them."""

    name = "logit_distillation"
    implementation = "cil_methods.regularisation.distillation:LogitDistillation"
    needs_disjoint_tasks = False
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 1.0  # FACIL
    temperature: PositiveFloat = 2.0  # FACIL


class FeatureDistillationOptions(PartOptions):
    """PASS: keeps the embeddings where the teacher puts them."""

    name = "feature_distillation"
    implementation = "cil_methods.regularisation.distillation:FeatureDistillation"
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 10.0  # PASS's code


class AttentionDistillationOptions(PartOptions):
    """LwM: keeps the Grad-CAM map of each image's likeliest old class as the teacher draws it."""

    name = "attention_distillation"
    implementation = "cil_methods.regularisation.lwm:AttentionDistillation"
    reads_positions = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 1.0  # FACIL
    # ICICLE's code takes a prototype head's add-on, where many maps are all zero and give no gradient.
    layer: Literal["backbone", "add_on"] = "backbone"


class FisherPenaltyOptions(PartOptions):
    """EWC: holds each shared parameter in proportion to its Fisher information."""

    name = "fisher_penalty"
    implementation = "cil_methods.regularisation.ewc:FisherPenalty"
    needs_disjoint_tasks = False
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 5000.0  # FACIL
    keep: Annotated[float, Field(ge=0, lt=1)] = 0.5  # FACIL
    # FACIL squares a batch's mean gradient, and its weight suits that scale. 1 gives the per-image Fisher.
    images_per_gradient: PositiveInt | None = None


class PathPenaltyOptions(PartOptions):
    """SI: holds each shared parameter in proportion to how far it has lowered earlier tasks' losses."""

    name = "path_penalty"
    implementation = "cil_methods.regularisation.synaptic_intelligence:PathPenalty"
    provides = (HELD_WEIGHTS,)
    first_task_loss = False
    later_options = frozenset({"weight", "damping"})

    weight: NonNegativeFloat = 0.5  # Mammoth's c, for CIFAR-10
    damping: PositiveFloat = 1.0  # Mammoth's xi


PARTS = (
    PathPenaltyOptions,
    LogitDistillationOptions,
    FeatureDistillationOptions,
    AttentionDistillationOptions,
    FisherPenaltyOptions,
)
