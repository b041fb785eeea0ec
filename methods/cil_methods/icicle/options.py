"""The names and options of ICICLE's regulariser and bias compensation."""

from typing import Literal

from pydantic import NonNegativeFloat

from cil_bench.plugin import PROTOTYPES, PartOptions
from cil_methods.frozen.options import SCORER
from cil_methods.heads.options import Share


class InterpretabilityRegulariserOptions(PartOptions):
    """Keeps old prototypes' similarities where the teacher found them highest."""

    name = "interpretability_regulariser"
    implementation = "cil_methods.icicle.regulariser:InterpretabilityRegulariser"
    needs = (PROTOTYPES,)
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 0.01  # the paper
    mask_share: Share = 1 / 49  # the paper
    target: Literal["similarities", "distances", "features"] = "similarities"
    norm: Literal["l1", "l2"] = "l1"  # the paper; its code has `l2`


class BiasCompensationOptions(PartOptions):
    """Raises each old task's scores as far as it can while changing few of the newest task's predictions."""

    name = "bias_compensation"
    implementation = "cil_methods.icicle.compensation:BiasCompensation"
    version = 2
    gives_logits = True
    role = SCORER
    order = 2
    first_task = False
    validates = True

    changed_share: Share = 0.1  # the paper
    # If false, the method predicts as it would without this part, and the compensated accuracy is only reported.
    apply: bool = True


PARTS = (InterpretabilityRegulariserOptions, BiasCompensationOptions)
