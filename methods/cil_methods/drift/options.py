from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions
from cil_methods.heads.options import CLASS_WEIGHTS

CLASS_GAUSSIANS = "stored class means"


class GaussianReplayOptions(PartOptions):
    """PASS: keeps each old class as a Gaussian of embeddings, and trains the head on samples from it."""

    name = "gaussian_replay"
    implementation = "cil_methods.drift.gaussian_replay:GaussianReplay"
    needs = (CLASS_WEIGHTS,)
    provides = (CLASS_GAUSSIANS,)
    first_task = False

    weight: NonNegativeFloat = 10.0  # PASS's code
    temperature: PositiveFloat = 0.1  # PASS's code
    samples: PositiveInt = 64  # PASS's code
    # PASS's code has one radius, from the first task. Drift fusion's supplement has one per class.
    spread: Literal["per_class", "first_task"] = "per_class"


class LearnedDriftOptions(PartOptions):
    """Drift fusion: after each epoch, moves the old class means by models fitted to the new images' embeddings."""

    name = "learned_drift"
    implementation = "cil_methods.drift.learned_drift:LearnedDrift"
    needs = (CLASS_GAUSSIANS,)
    role = "drift estimator"
    first_task = False

    models: Literal["both", "feature", "semantic"] = "both"
    fusion_weight: NonNegativeFloat = 0.1
    correlation_weight: NonNegativeFloat = 0.1
    lr: PositiveFloat = 1e-4
    first_iterations: PositiveInt = 2000
    stage_iterations: PositiveInt = 200
    stage_epochs: PositiveInt = 1
    patience: PositiveInt = 25  # the supplement
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 1e-3
    semantic_images: PositiveInt = 1024
    # Not in the supplement: the models predict the change of each mean, so their fitting error is not taken for drift.
    residual: bool = True


PARTS = (GaussianReplayOptions, LearnedDriftOptions)
