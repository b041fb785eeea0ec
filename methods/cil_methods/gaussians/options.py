"""The names and options of the parts that keep, move or predict with a Gaussian for each class."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions
from cil_methods.drift.options import EstimatorOptions
from cil_methods.frozen.options import CLASS_MEANS, SCORER
from cil_methods.heads.options import CLASS_WEIGHTS, LINEAR_LOGITS

COVARIANCES = "stored class covariances"
FEATURE_MATRIX = "an empirical feature matrix"


class ClassGaussiansOptions(PartOptions):
    """Keeps each class's mean embedding and its full covariance."""

    name = "class_gaussians"
    implementation = "cil_methods.gaussians.class_gaussians:ClassGaussians"
    needs = (CLASS_WEIGHTS,)
    provides = (CLASS_MEANS, COVARIANCES)
    first_task = False

    # EFC++ takes one augmented view of each image, and AdaGauss the image and its mirror image.
    views: Literal["plain", "mirrored", "augmented"] = "plain"


class FeatureMatrixOptions(PartOptions):
    """EFC: holds the embedding in the directions that the last task's predictions depend on."""

    name = "feature_matrix_penalty"
    implementation = "cil_methods.gaussians.efc:FeatureMatrixPenalty"
    needs = (CLASS_WEIGHTS,)
    provides = (FEATURE_MATRIX,)
    uses_teacher = True
    first_task = False
    # It measures the head once that is rebalanced.
    order = 2

    weight: NonNegativeFloat = 10.0  # EFC's code
    damping: NonNegativeFloat = 0.1  # EFC's code


class MatrixDriftOptions(EstimatorOptions):
    """EFC: moves each old class mean as the new images have moved that are near it under the feature matrix."""

    name = "matrix_drift"
    implementation = "cil_methods.gaussians.efc:MatrixDrift"
    needs = (CLASS_MEANS, FEATURE_MATRIX)

    bandwidth: PositiveFloat = 0.2  # EFC's code


class HeadRebalancingOptions(PartOptions):
    """EFC++: after a task, trains the whole head on its embeddings and on draws from the old classes' Gaussians."""

    name = "head_rebalancing"
    implementation = "cil_methods.gaussians.efc:HeadRebalancing"
    needs = (CLASS_WEIGHTS, COVARIANCES)
    fits = ("old_classes", "new_classes")
    first_task = False
    order = 1

    # All as in EFC++'s code.
    epochs: PositiveInt = 50
    batch_size: PositiveInt = 256
    lr: PositiveFloat = 1e-3


class HeadAlignmentOptions(PartOptions):
    """SLCA: predicts by a copy of the head that is trained, after each task, on draws from all classes' Gaussians."""

    name = "head_alignment"
    implementation = "cil_methods.gaussians.slca:HeadAlignment"
    gives_logits = True
    needs = (LINEAR_LOGITS, COVARIANCES)
    role = SCORER
    first_task = False
    order = 1

    # All as in SLCA's code.
    epochs: PositiveInt = 5
    samples: Annotated[int, Field(gt=0, le=10_000)] = 256
    lr: PositiveFloat = 0.01
    temperature: PositiveFloat = 0.1


class HeadRetrainingOptions(PartOptions):
    """MOS: after a task, goes on training the head itself on draws from all classes' Gaussians."""

    name = "head_retraining"
    implementation = "cil_methods.gaussians.mos:HeadRetraining"
    needs = (LINEAR_LOGITS, COVARIANCES)
    fits = ("old_classes", "new_classes")
    first_task = False
    order = 1

    # All as in MOS's code.
    epochs: PositiveInt = 30
    samples: Annotated[int, Field(gt=0, le=10_000)] = 240
    lr: PositiveFloat = 0.005


class EmbeddingSeparationOptions(PartOptions):
    """MOS: pushes a batch's embeddings away from each other, and from the old classes' means."""

    name = "embedding_separation"
    implementation = "cil_methods.gaussians.mos:EmbeddingSeparation"
    needs = (COVARIANCES,)

    # Both as in MOS's code.
    weight: NonNegativeFloat = 0.1
    temperature: PositiveFloat = 0.8


class ProjectedDistillationOptions(PartOptions):
    """AdaGauss: a small network must recover the teacher's embedding from the student's."""

    name = "projected_distillation"
    implementation = "cil_methods.gaussians.adagauss:ProjectedDistillation"
    needs = (CLASS_WEIGHTS,)
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 10.0  # AdaGauss's code
    expansion: PositiveInt = 32  # AdaGauss's code


class AntiCollapseOptions(PartOptions):
    """AdaGauss: keeps each direction of a batch's embeddings from shrinking."""

    name = "anti_collapse"
    implementation = "cil_methods.gaussians.adagauss:AntiCollapse"
    first_task_loss = False

    weight: NonNegativeFloat = 1.0  # AdaGauss's code


class GaussianTransportOptions(PartOptions):
    """AdaGauss: after a task, sends the old Gaussians through a network fitted from old to new embeddings."""

    name = "gaussian_transport"
    implementation = "cil_methods.gaussians.adagauss:GaussianTransport"
    needs = (COVARIANCES,)
    role = EstimatorOptions.role
    uses_teacher = True
    first_task = False
    # Before the new classes' Gaussians are added.
    order = -1

    # All as in AdaGauss's code.
    epochs: PositiveInt | None = None  # half of the task's
    batch_size: PositiveInt = 256
    lr: PositiveFloat = 0.01
    expansion: PositiveInt = 32
    anti_collapse: NonNegativeFloat = 1.0
    samples: PositiveInt = 10_000


class GaussianDistanceOptions(PartOptions):
    """AdaGauss: predicts the class whose mean is nearest under its shrunk correlations, at unit length."""

    name = "gaussian_distance"
    implementation = "cil_methods.gaussians.adagauss:GaussianDistance"
    needs = (COVARIANCES,)
    role = SCORER
    first_task = False
    order = 1

    shrinkage: PositiveFloat = 3.0  # AdaGauss's code


class SolvedDriftOptions(PartOptions):
    """Ours: after a task, carries the old Gaussians through a drift model that is solved in closed form."""

    name = "solved_drift"
    implementation = "cil_methods.gaussians.solved_drift:SolvedDrift"
    needs = (COVARIANCES,)
    role = EstimatorOptions.role
    first_task = False
    order = GaussianTransportOptions.order

    units: Annotated[NonNegativeInt, Field(le=10_000)] = 1024
    ridge: Annotated[float, Field(ge=1e-9)] = 0.01


class EqualVolumeOptions(PartOptions):
    """Ours: predicts the class whose mean is nearest under its covariance, with all classes scaled to one volume."""

    name = "equal_volume"
    implementation = "cil_methods.gaussians.equal_volume:EqualVolume"
    needs = (COVARIANCES,)
    role = SCORER
    first_task = False
    order = 1

    # The share of each covariance that is the mean of all classes' ones.
    pooling: Annotated[float, Field(ge=0, le=1)] = 0.3
    shrinkage: PositiveFloat = 0.6


class ReconstructedRidgeOptions(PartOptions):
    """DPCR: predicts by a ridge fit to all classes, whose statistics a linear map carries from task to task."""

    name = "reconstructed_ridge"
    implementation = "cil_methods.gaussians.dpcr:ReconstructedRidge"
    role = SCORER
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    ridge: PositiveFloat = 200.0  # DPCR's code, for CIFAR-100; it has 2,000 for ImageNet
    shift_ridge: PositiveFloat = 1e-9  # DPCR's code
    # The paper projects each class's map onto the span of its embeddings. The code keeps every direction whose singular
    # value is above 0, and so drops at most some channels that a class leaves at exactly 0. Here 0 means no projection.
    span_tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.0


PARTS = (
    ClassGaussiansOptions,
    FeatureMatrixOptions,
    MatrixDriftOptions,
    HeadRebalancingOptions,
    HeadAlignmentOptions,
    HeadRetrainingOptions,
    EmbeddingSeparationOptions,
    ProjectedDistillationOptions,
    AntiCollapseOptions,
    GaussianTransportOptions,
    GaussianDistanceOptions,
    SolvedDriftOptions,
    EqualVolumeOptions,
    ReconstructedRidgeOptions,
)
