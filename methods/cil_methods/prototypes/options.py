"""The names and options of the parts that start, train and project prototypes."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cil_bench.plugin import PROTOTYPES, PartOptions
from cil_methods.heads.options import MATCHED_PATCHES, Share


class PrototypeCostsOptions(PartOptions):
    """Pulls a patch of each image to its class's prototypes, and pushes all patches from other classes' ones."""

    name = "prototype_costs"
    implementation = "cil_methods.prototypes.costs:PrototypeCosts"
    needs = (PROTOTYPES,)
    later_options = frozenset({"rivals"})

    cluster: NonNegativeFloat = 0.8  # ICICLE's paper
    separation: NonNegativeFloat = 0.08  # ICICLE's paper
    rivals: Literal["task", "seen"] = "task"  # ICICLE's paper; its code has `seen`


class SubspaceCostsOptions(PartOptions):
    """TesNet: makes each new class's prototypes orthogonal, and pushes the classes' subspaces apart."""

    name = "subspace_costs"
    implementation = "cil_methods.prototypes.subspaces:SubspaceCosts"
    needs = (MATCHED_PATCHES,)

    orthogonality: NonNegativeFloat = 1e-4  # ICICLE's code
    separation: NonNegativeFloat = 1e-7  # ICICLE's code


class WarmUpOptions(PartOptions):
    """Keeps the backbone frozen for the first of each task's epochs, at constant rates and without weight decay."""

    name = "warm_up"
    implementation = "cil_methods.prototypes.warm_up:WarmUp"
    first_task_loss = False

    share: Annotated[float, Field(ge=0, lt=1)] = 0.25
    epochs: NonNegativeInt | None = None  # instead of the share
    # As in ICICLE's code: weight decay applies, and the backbone's batch norm goes on adapting.
    holds_only_weights: bool = False


class GentleTuningOptions(PartOptions):
    """Holds a pretrained backbone's batch statistics, and scales Adam's rate for it by the size of its weights."""

    name = "gentle_tuning"
    implementation = "cil_methods.prototypes.gentle_tuning:GentleTuning"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    first_task_loss = False

    # Weights of this root mean square get the spec's rate.
    weight_size: PositiveFloat = 0.2


class PrototypeInitialisationOptions(PartOptions):
    """Starts new prototypes at k-means centres of the task's patches: all, or those near or far from old prototypes."""

    name = "prototype_initialisation"
    implementation = "cil_methods.prototypes.initialisation:PrototypeInitialisation"
    first_task_loss = False
    needs = (MATCHED_PATCHES,)
    later_options = frozenset({"start", "share", "closeness"})

    start: Literal["all", "proximity", "distant", "random"] = "all"
    first_start: Literal["all", "random"] = "all"
    share: Share = 0.5  # ICICLE's paper
    closeness: Literal["nearest", "mean", "mean_under_quantile"] = "nearest"  # ICICLE's paper; its code has the last
    # The paper clusters the whole task at once, and assigns the centres to classes arbitrarily.
    per_class: bool = True


class ProjectionOptions(PartOptions):
    """Replaces each of the task's prototypes by the nearest training patch of its class."""

    name = "projection"
    implementation = "cil_methods.prototypes.projection:Projection"
    first_task_loss = False
    needs = (MATCHED_PATCHES,)
    # It changes the network, so it goes before the parts that measure the network.
    order = -4

    every: PositiveInt = 10  # ICICLE's paper, for four tasks
    at_end: bool = True
    # As in ICICLE's code: a task cannot end on weights from before its last projection.
    restarts_validation: bool = False


class LastLayerOptions(PartOptions):
    """ProtoPNet's own last layer: other classes' prototypes count against a class, and the weights are fitted last."""

    name = "last_layer"
    implementation = "cil_methods.prototypes.last_layer:LastLayer"
    first_task_loss = False
    needs = (MATCHED_PATCHES,)
    order = -3

    rival_weight: float = -0.5  # ProtoPNet
    sparsity: NonNegativeFloat = 1e-4
    iterations: NonNegativeInt = 500
    lr: PositiveFloat = 1e-3


PARTS = (
    PrototypeCostsOptions,
    SubspaceCostsOptions,
    WarmUpOptions,
    GentleTuningOptions,
    PrototypeInitialisationOptions,
    ProjectionOptions,
    LastLayerOptions,
)
