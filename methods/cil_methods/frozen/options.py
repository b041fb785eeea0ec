"""The names and options of the parts that limit training, and of the classifiers that need no gradients."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cil_bench.plugin import PartOptions

SCORER = "rule for predicting"
CLASS_MEANS = "stored class means"
FITTED_HEAD = "a head that is fitted without gradients"
_IMAGES_TO_CHOOSE = 10


class FreezeOptions(PartOptions):
    """After the first task, trains nothing but each new task's own part of the head."""

    name = "freeze"
    implementation = "cil_methods.frozen.freezing:Freeze"
    task_passes = 0
    takes_mixed_images = True
    order = 1
    first_task = False


class NoTrainingOptions(PartOptions):
    """Trains on the first task only, and not even there if the backbone is pretrained."""

    name = "no_training"
    implementation = "cil_methods.frozen.freezing:NoTraining"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    first_task_loss = False
    trains_later_tasks = False
    order = 1

    adapt_pretrained: bool = False

    def trains_first_task(self, pretrained: bool) -> bool:
        return self.prevents_training(pretrained)

    def prevents_training(self, pretrained: bool) -> bool:
        return pretrained and not self.adapt_pretrained

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        idle = [name for name, part in parts.items() if part.uses_teacher or part.memory_budget()]
        if idle:
            return f"leaves {idle[0]} nothing to do. Drop one of them, as in `without: [{self.name}]`."
        if not any(part.role == SCORER or FITTED_HEAD in part.provides for part in parts.values()):
            return "leaves later classes' weights random. Add `parts: {nearest_mean: {}}`."
        return None


class NearestMeanOptions(PartOptions):
    """Predicts the class whose mean embedding is nearest by cosine."""

    name = "nearest_mean"
    implementation = "cil_methods.frozen.nearest_mean:NearestMean"
    needs_disjoint_tasks = False
    task_passes = 1
    takes_mixed_images = True
    provides = (CLASS_MEANS,)
    role = SCORER
    first_task = False


class FeatureTranslationOptions(PartOptions):
    """FeTrIL: fits a linear SVM to the new classes' embeddings, and to copies shifted onto each old class's mean."""

    name = "feature_translation"
    implementation = "cil_methods.frozen.fetril:FeatureTranslation"
    takes_mixed_images = True
    version = 2
    provides = (CLASS_MEANS,)
    role = SCORER
    first_task = False

    cost: PositiveFloat = 1.0  # the SVM's C in FeTrIL's code


class MahalanobisOptions(PartOptions):
    """FeCAM: predicts the class whose mean is nearest under that class's own shrunk correlations."""

    name = "mahalanobis"
    implementation = "cil_methods.frozen.fecam:Mahalanobis"
    version = 2
    task_passes = 1
    takes_mixed_images = True
    role = SCORER
    first_task = False

    power: Annotated[float, Field(gt=0, le=1)] = 0.5  # FeCAM's code
    shrinkage: NonNegativeFloat = 1.0  # FeCAM's code


def can_choose_ridge(classes: int, images: int) -> bool:
    """Tells whether a task of this size can choose RanPAC's ridge on some of its own images.

    In a smaller task the held-out images are of classes that the fit has hardly seen, and predicting 0 wins.
    """
    return classes > 1 and images >= _IMAGES_TO_CHOOSE * classes


class RandomRidgeOptions(PartOptions):
    """RanPAC: a ridge classifier on a fixed random expansion of the embeddings, fitted task by task."""

    name = "random_ridge"
    implementation = "cil_methods.frozen.ranpac:RandomRidge"
    task_passes = 1
    takes_mixed_images = True
    version = 2
    role = SCORER
    first_task = False

    # All as in RanPAC's code. The state holds width² numbers.
    width: Annotated[int, Field(gt=0, le=20_000)] = 10_000
    ridge: PositiveFloat | None = None  # by default chosen at every task
    expand: bool = True
    precision: Literal["float64", "float32"] = "float32"

    def caution(self, tasks: Sequence[Sequence[int]], parts: Mapping[str, PartOptions]) -> str | None:
        if self.ridge or all(can_choose_ridge(len(task), sum(task)) for task in tasks):
            return None
        small = f"A task of one class, or of under {_IMAGES_TO_CHOOSE} images a class,"
        return f"{small} does not choose the ridge as it would in RanPAC."


class AnalyticRidgeOptions(PartOptions):
    """ACIL: a ridge classifier on a fixed random expansion, which equals the one fitted to all images at once."""

    name = "analytic_ridge"
    implementation = "cil_methods.frozen.acil:AnalyticRidge"
    needs_disjoint_tasks = False
    task_passes = 1
    takes_mixed_images = True
    role = SCORER
    first_task = False

    # Both as in its authors' code for CIFAR-100. The state holds width² numbers of 8 bytes.
    width: Annotated[int, Field(gt=0, le=20_000)] = 8192
    ridge: PositiveFloat = 0.1


class LaterTasksOptions(PartOptions):
    """Gives the tasks after the first another length or learning rate."""

    name = "later_tasks"
    implementation = "cil_methods.frozen.freezing:LaterTasks"
    takes_mixed_images = True
    # Before the parts that divide the epochs into phases.
    order = -5
    first_task = False

    epochs: PositiveInt | None = None
    lr_factor: PositiveFloat = 1.0


class HeldBackboneOptions(PartOptions):
    """After the first task, the backbone keeps its weights. This does not stop its batch norm's statistics."""

    name = "held_backbone"
    implementation = "cil_methods.frozen.freezing:HeldBackbone"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    first_task = False


class FixedBatchNormOptions(PartOptions):
    """After the first task, the backbone's batch norm keeps its statistics and its weights."""

    name = "fixed_batch_norm"
    implementation = "cil_methods.frozen.freezing:FixedBatchNorm"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    first_task = False


PARTS = (
    HeldBackboneOptions,
    FixedBatchNormOptions,
    FreezeOptions,
    NoTrainingOptions,
    NearestMeanOptions,
    FeatureTranslationOptions,
    MahalanobisOptions,
    RandomRidgeOptions,
    AnalyticRidgeOptions,
    LaterTasksOptions,
)
