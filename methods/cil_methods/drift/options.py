"""The names and options of Gaussian replay, and of the estimators of drift."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions
from cil_methods.frozen.options import CLASS_MEANS
from cil_methods.heads.options import CLASS_WEIGHTS


class GaussianReplayOptions(PartOptions):
    """PASS: keeps each old class as a Gaussian of embeddings, and trains the head on samples from it."""

    name = "gaussian_replay"
    implementation = "cil_methods.drift.gaussian_replay:GaussianReplay"
    needs = (CLASS_WEIGHTS,)
    provides = (CLASS_MEANS,)
    first_task = False

    weight: NonNegativeFloat = 10.0  # PASS's code
    temperature: PositiveFloat = 0.1  # PASS's code
    samples: PositiveInt = 64  # PASS's code
    # PASS's code has one radius, from the first task. Drift fusion's supplement has one per class.
    spread: Literal["per_class", "per_channel", "first_task"] = "per_class"
    # With two estimates of the drift: draw around either, instead of around their average.
    mixture: bool = False


class EstimatorOptions(PartOptions):
    """The base of the parts that move the old class means. They do so after every `stage_epochs` epochs."""

    needs: ClassVar[tuple[str, ...]] = (CLASS_MEANS,)
    role = "drift estimator"
    first_task = False

    stage_epochs: PositiveInt = 1


class NeighbourDriftOptions(EstimatorOptions):
    """SDC: moves each old class mean as the new images near it have moved."""

    name = "neighbour_drift"
    implementation = "cil_methods.drift.estimators:NeighbourDrift"

    bandwidth: Annotated[float, Field(ge=1e-3)] = 0.3  # one of the two in SDC's code


class LinearDriftOptions(EstimatorOptions):
    """LDC: moves the old class means by the linear map that best explains how the new images have moved."""

    name = "linear_drift"
    implementation = "cil_methods.drift.estimators:LinearDrift"

    ridge: Annotated[float, Field(ge=1e-9)] = 1e-3


class LearnedDriftOptions(EstimatorOptions):
    """Drift fusion: moves the old class means by small networks that are fitted to the new images' embeddings."""

    name = "learned_drift"
    implementation = "cil_methods.drift.estimators:LearnedDrift"
    version = 2

    models: Literal["both", "feature", "semantic"] = "both"
    form: Literal["mlp", "vae"] = "mlp"
    fusion_weight: NonNegativeFloat = 0.1
    correlation_weight: NonNegativeFloat = 0.1
    pearson: bool = False
    lr: PositiveFloat = 1e-3  # the highest of the supplement's three
    first_iterations: PositiveInt = 500
    stage_iterations: PositiveInt = 50
    patience: PositiveInt = 25  # the supplement
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 1e-3
    feature_images: PositiveInt | Literal["all"] = 2048
    semantic_images: PositiveInt | Literal["all"] = 1024
    # Not in the supplement: the models read standardised embeddings, and predict the change of each mean.
    residual: bool = True
    reconstruction_weight: PositiveFloat = 10.0  # the supplement
    kl_weight: NonNegativeFloat = 11.0  # the supplement's 1 − alpha, for CIFAR-100
    info_weight: float = -1.0  # InfoVAE's alpha + lambda − 1; the supplement prints alpha − lambda − 1
    latent_draws: NonNegativeInt = 0


PARTS = (GaussianReplayOptions, NeighbourDriftOptions, LinearDriftOptions, LearnedDriftOptions)
