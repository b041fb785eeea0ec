from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from cil_bench.plugin import PROTOTYPES, PartOptions
from cil_methods.frozen.options import SCORER

Share = Annotated[float, Field(gt=0, le=1)]


class PrototypeCostsOptions(PartOptions):
    """Pulls a patch of each image to its class's prototypes, and pushes all patches from the task's other ones."""

    name = "prototype_costs"
    implementation = "cil_methods.icicle.costs:PrototypeCosts"
    needs = (PROTOTYPES,)

    cluster: NonNegativeFloat = 0.8  # the paper
    separation: NonNegativeFloat = 0.08  # the paper


class WarmUpOptions(PartOptions):
    """Keeps the backbone frozen for the first share of each task's epochs, at constant rates."""

    name = "warm_up"
    implementation = "cil_methods.icicle.warm_up:WarmUp"

    share: Annotated[float, Field(ge=0, lt=1)] = 0.25


class PrototypeInitialisationOptions(PartOptions):
    """Starts new prototypes at k-means centres of the task's patches."""

    name = "prototype_initialisation"
    implementation = "cil_methods.icicle.initialisation:PrototypeInitialisation"
    needs = (PROTOTYPES,)
    later_options = frozenset({"patches", "share"})

    patches: Literal["all", "proximity"] = "all"
    share: Share = 0.5  # the paper
    # The paper clusters the whole task at once, and assigns the centres to classes arbitrarily.
    per_class: bool = True


class ProjectionOptions(PartOptions):
    """Replaces each of the task's prototypes by the nearest training patch of its class."""

    name = "projection"
    implementation = "cil_methods.icicle.projection:Projection"
    needs = (PROTOTYPES,)
    # It changes the network, so it goes before the parts that measure the network.
    order = -3

    every: PositiveInt = 10  # the paper, for four tasks
    at_end: bool = True


class InterpretabilityRegulariserOptions(PartOptions):
    """Keeps old prototypes' similarities where the teacher found them highest."""

    name = "interpretability_regulariser"
    implementation = "cil_methods.icicle.regulariser:InterpretabilityRegulariser"
    needs = (PROTOTYPES,)
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 0.01  # the paper
    mask_share: Share = 1 / 49  # the paper


class BiasCompensationOptions(PartOptions):
    """Raises each old task's scores as far as it can while changing few of the newest task's predictions."""

    name = "bias_compensation"
    implementation = "cil_methods.icicle.compensation:BiasCompensation"
    role = SCORER
    order = 2
    first_task = False

    changed_share: Share = 0.1  # the paper


PARTS = (
    PrototypeCostsOptions,
    WarmUpOptions,
    PrototypeInitialisationOptions,
    ProjectionOptions,
    InterpretabilityRegulariserOptions,
    BiasCompensationOptions,
)
