"""The names and options of the parts that balance old and new classes."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions
from cil_methods.classification.options import UprightOptions
from cil_methods.frozen.options import SCORER
from cil_methods.heads.options import CLASS_WEIGHTS, LINEAR_LOGITS
from cil_methods.rehearsal.options import REHEARSAL, BalancedPhaseOptions

Fraction = Annotated[float, Field(gt=0, lt=1)]


class WeightAlignmentOptions(PartOptions):
    """WA and DER: after each later task, scales the new classes' weights to the old ones' mean length."""

    name = "weight_alignment"
    implementation = "cil_methods.rebalancing.weight_alignment:WeightAlignment"
    takes_mixed_images = True
    needs = (LINEAR_LOGITS,)
    first_task = False


class LogitAlignmentOptions(PartOptions):
    """Ours, for heads without class weights: scales each task's logits to one size on the stored images."""

    name = "logit_alignment"
    implementation = "cil_methods.rebalancing.weight_alignment:LogitAlignment"
    gives_logits = True
    needs = (REHEARSAL,)
    role = SCORER
    first_task = False


class ProportionalDistillationOptions(PartOptions):
    """WA: LwF's distillation takes the old classes' share of the loss, and cross-entropy the rest."""

    name = "proportional_distillation"
    implementation = "cil_methods.rebalancing.weight_alignment:ProportionalDistillation"
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    temperature: PositiveFloat = 2.0  # WA's paper


class BiasCorrectionOptions(UprightOptions):
    """BiC: trains as WA does, then fits a scale and a shift of the new logits on balanced, held-out images."""

    name = "bias_correction"
    implementation = "cil_methods.rebalancing.bic:BiasCorrection"
    gives_logits = True
    needs = (REHEARSAL,)
    role = SCORER
    uses_teacher = True
    first_task = False
    # After the parts that plan the task's own training.
    order = 2

    # These four as in PyCIL.
    temperature: PositiveFloat = 2.0
    held_out: Fraction = 0.1
    epochs: PositiveInt = 170
    lr: PositiveFloat = 0.1
    double_softmax: bool = False  # PyCIL has it, and the paper does not

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        if BalancedPhaseOptions.name in parts:
            return f"chooses every phase's images, so none is balanced. Use `without: [{BalancedPhaseOptions.name}]`."
        return None


class BoostingOptions(UprightOptions):
    """FOSTER: trains a second backbone beside the old one, then distils the two into one."""

    name = "boosting"
    implementation = "cil_methods.rebalancing.foster:Boosting"
    needs = (REHEARSAL, CLASS_WEIGHTS, LINEAR_LOGITS)
    uses_teacher = True
    first_task = False
    order = -1

    # All as in PyCIL.
    boosting_beta: Fraction = 0.96
    compression_beta: Fraction = 0.97
    weight: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 2.0
    compression_share: PositiveFloat = 0.76  # 130 epochs after 170

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        if BiasCorrectionOptions.name in parts:
            return f"and {BiasCorrectionOptions.name} each replace the task's loss. Drop one of them."
        return super().objection(parts)


PARTS = (
    WeightAlignmentOptions,
    LogitAlignmentOptions,
    ProportionalDistillationOptions,
    BiasCorrectionOptions,
    BoostingOptions,
)
