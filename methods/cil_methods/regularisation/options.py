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
    task_passes = 0
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 1.0  # FACIL
    temperature: PositiveFloat = 2.0  # FACIL


class FeatureDistillationOptions(PartOptions):
    """PASS: keeps the embeddings where the teacher puts them."""

    name = "feature_distillation"
    implementation = "cil_methods.regularisation.distillation:FeatureDistillation"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 10.0  # PASS's code


class AttentionDistillationOptions(PartOptions):
    """LwM: keeps the Grad-CAM map of each image's likeliest old class as the teacher draws it."""

    name = "attention_distillation"
    implementation = "cil_methods.regularisation.lwm:AttentionDistillation"
    task_passes = 0
    takes_mixed_images = True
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
    provides = (HELD_WEIGHTS,)
    needs_disjoint_tasks = False
    task_passes = 1
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 5000.0  # FACIL
    keep: Annotated[float, Field(ge=0, lt=1)] = 0.5  # FACIL
    # FACIL squares a batch's mean gradient, and its weight suits that scale. 1 gives the per-image Fisher.
    images_per_gradient: PositiveInt | None = None
    # `blend` keeps the share `keep` of the earlier tasks' Fisher information. `sum` adds all tasks' alike.
    merge: Literal["blend", "sum"] = "blend"
    classes: Literal["seen", "task"] = "seen"


class SensitivityPenaltyOptions(PartOptions):
    """MAS: holds each shared parameter in proportion to how much it changes the size of the outputs."""

    name = "sensitivity_penalty"
    implementation = "cil_methods.regularisation.mas:SensitivityPenalty"
    provides = (HELD_WEIGHTS,)
    needs_disjoint_tasks = False
    task_passes = 1
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    # All as in the paper. Hsu et al. take a batch's gradient, of the mean over the outputs.
    weight: NonNegativeFloat = 1.0
    images_per_gradient: PositiveInt = 1
    outputs: Literal["sum", "mean"] = "sum"
    classes: Literal["seen", "task"] = "seen"


class WeightAnchorOptions(PartOptions):
    """L2: holds every shared parameter alike where the last task left it."""

    name = "weight_anchor"
    implementation = "cil_methods.regularisation.ewc:WeightAnchor"
    provides = (HELD_WEIGHTS,)
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 1.0


class PathPenaltyOptions(PartOptions):
    """SI: holds each shared parameter in proportion to how far it has lowered earlier tasks' losses."""

    name = "path_penalty"
    implementation = "cil_methods.regularisation.synaptic_intelligence:PathPenalty"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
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
    SensitivityPenaltyOptions,
    WeightAnchorOptions,
)
