"""The names and options of the parts that store images, and of the parts from the papers that use stored images."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from cil_bench.plugin import MemoryBudget, PartOptions
from cil_methods.classification.options import CROSS_ENTROPY, objection_to_old_classes
from cil_methods.frozen.options import SCORER
from cil_methods.heads.options import COSINES, EXPANSION, STAGE_COPIES, WIDENING

DEFAULT_PER_CLASS = 20
_BYTES_OF_A_TASK_NUMBER = 4
KEEPER = "keeper of stored images"
REHEARSAL = "stored images beside the task's own"


class MemoryOptions(PartOptions):
    """The base of the parts that store images. The budget is either `per_class` or `total`."""

    role = KEEPER

    # A trial states its budget once, however the spec gave it, so these two stay out of its description.
    per_class: PositiveInt | None = Field(None, exclude=True)
    total: PositiveInt | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.per_class and self.total:
            raise ValueError("per_class and total are two ways to state the budget. Keep one.")
        return self

    def memory_budget(self) -> MemoryBudget:
        if self.total:
            return MemoryBudget(self.total, per_class=False)
        return MemoryBudget(self.per_class or DEFAULT_PER_CLASS, per_class=True)


class RehearsalOptions(MemoryOptions):
    """Stores images of every class, and mixes them into later tasks."""

    name = "rehearsal"
    implementation = "cil_methods.rehearsal.rehearsal:Rehearsal"
    needs_disjoint_tasks = False
    task_passes = 1
    takes_mixed_images = True
    provides = (REHEARSAL,)
    order = -2
    first_task = False

    selection: Literal["herding", "random"] = "herding"
    # With this, an epoch shows the memory as often as it fits into the task's own images, as Hsu et al. do.
    repeat_memory: bool = False

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return objection_to_old_classes(parts)


class ExemplarMeansOptions(PartOptions):
    """iCaRL: predicts the class whose stored images' mean unit embedding is nearest."""

    name = "exemplar_means"
    implementation = "cil_methods.rehearsal.icarl:ExemplarMeans"
    takes_mixed_images = True
    needs = (REHEARSAL,)
    role = SCORER
    first_task = False

    # The authors' code also averages the stored images' mirror images.
    mirrored: bool = False


class SigmoidDistillationOptions(PartOptions):
    """iCaRL: keeps each old class's sigmoid output as the teacher has it."""

    name = "sigmoid_distillation"
    implementation = "cil_methods.rehearsal.icarl:SigmoidDistillation"
    task_passes = 0
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 1.0  # FACIL


class TaskDistillationOptions(PartOptions):
    """EEIL: keeps the softened predictions within each old task as the teacher makes them."""

    name = "task_distillation"
    implementation = "cil_methods.rehearsal.eeil:TaskDistillation"
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 1.0  # FACIL
    temperature: PositiveFloat = 2.0  # FACIL


class BalancedPhaseOptions(PartOptions):
    """EEIL: ends each later task with some epochs on equally many images of every class."""

    name = "balanced_phase"
    implementation = "cil_methods.rehearsal.eeil:BalancedPhase"
    version = 2
    takes_mixed_images = True
    needs = (REHEARSAL,)
    order = -1
    first_task = False

    share: PositiveFloat = 0.75  # EEIL's code adds 30 epochs to 40
    lr_factor: PositiveFloat = 0.1  # EEIL's code


class CosineDistillationOptions(PartOptions):
    """LUCIR: keeps the direction of each embedding, the more firmly the more classes are old."""

    name = "cosine_distillation"
    implementation = "cil_methods.rehearsal.lucir:CosineDistillation"
    takes_mixed_images = True
    uses_teacher = True
    first_task = False

    weight: NonNegativeFloat = 5.0  # FACIL, for CIFAR-100


class MarginRankingOptions(PartOptions):
    """LUCIR: keeps a stored image's own class a margin ahead of the new classes that come nearest."""

    name = "margin_ranking"
    implementation = "cil_methods.rehearsal.lucir:MarginRanking"
    needs = (REHEARSAL, COSINES)
    first_task = False

    weight: NonNegativeFloat = 1.0  # FACIL
    margin: NonNegativeFloat = 0.5  # FACIL
    rivals: PositiveInt = 2  # FACIL


class SignedFeaturesOptions(PartOptions):
    """LUCIR: removes the backbone's last ReLU, if it ends on one."""

    name = "signed_features"
    implementation = "cil_methods.rehearsal.lucir:SignedFeatures"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    first_task_loss = False


class AuxiliaryLossOptions(PartOptions):
    """DER: the newest encoder alone must tell the new classes from each other, and from all old ones."""

    name = "auxiliary_loss"
    implementation = "cil_methods.rehearsal.der:AuxiliaryLoss"
    needs = (EXPANSION,)
    first_task = False

    weight: NonNegativeFloat = 1.0  # PyCIL


def _whole_stage(name: str) -> str:
    if name.count(".") > 1:
        raise ValueError("a layer inside a block cannot be copied. Name a stage or a block, as in layer3 or blocks.11.")
    return name


class StageCopiesOptions(PartOptions):
    """MEMO: keeps a frozen copy of the backbone's last stage from every task. The stages before it go on training."""

    name = "stage_copies"
    implementation = "cil_methods.rehearsal.memo:StageCopies"
    takes_mixed_images = True
    needs = (WIDENING,)
    provides = (STAGE_COPIES,)
    first_task_loss = False

    # The last layer that matches is copied. On a ViT of 12 blocks, PILOT's is `blocks.11`.
    stage: Annotated[str, AfterValidator(_whole_stage)] = "layer?"

    def layers(self) -> list[str]:
        return [self.stage]

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        others = [name for name, part in parts.items() if part.layers() and part is not self]
        return f"cannot copy what {others[0]} adds to the backbone. Drop one of them." if others else None


class PooledDistillationOptions(PartOptions):
    """PODNet: keeps each stage's activity, summed along rows and along columns, and the embedding's direction."""

    name = "pooled_distillation"
    implementation = "cil_methods.rehearsal.podnet:PooledDistillation"
    takes_mixed_images = True
    uses_teacher = True
    first_task_loss = False
    later_options = frozenset({"weight", "flat_weight"})

    weight: NonNegativeFloat = 3.0  # PODNet's code, for CIFAR-100
    flat_weight: NonNegativeFloat = 1.0  # PODNet's code
    stages: list[str] = Field(["layer?"], min_length=1)

    def layers(self) -> list[str]:
        return self.stages


class GradientProjectionOptions(MemoryOptions):
    """A-GEM: stores random images, and takes out of each gradient what would raise the loss on a batch of them."""

    name = "gradient_projection"
    implementation = "cil_methods.rehearsal.agem:GradientProjection"
    step_cost = 1
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    first_task = False
    # After the parts that read the task's own gradient.
    order = 3

    batch_size: Annotated[int, Field(ge=2)] | None = None  # by default the training batch's, as in Mammoth


class GradientConstraintsOptions(MemoryOptions):
    """GEM: stores random images, and turns each gradient until it raises the loss on no earlier task's."""

    name = "gradient_constraints"
    implementation = "cil_methods.rehearsal.gem:GradientConstraints"
    step_cost = 4
    needs_disjoint_tasks = False
    takes_mixed_images = True
    needs = (CROSS_ENTROPY,)
    first_task = False
    # After the parts that read the task's own gradient.
    order = 3

    margin: NonNegativeFloat = 0.5  # the authors' memory strength
    # A task's stored images pass through the network in batches of this size. The authors store 256 a task.
    batch_size: Annotated[int, Field(ge=2)] = 256
    # Hsu et al. also train on the stored images, repeated to match the task's own.
    rehearse: bool = False

    @property
    def task_passes(self) -> Literal[0, "several"]:  # type: ignore[override]
        """Rehearsing shuffles the whole task in with the memory, so all of it must have arrived."""
        return "several" if self.rehearse else 0

    def bytes_beside_image(self, classes: int) -> int:
        return _BYTES_OF_A_TASK_NUMBER

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return objection_to_old_classes(parts)


class MemoryOnlyOptions(MemoryOptions):
    """GDumb: stores random images of every class, and for each task trains a new network on nothing else."""

    name = "memory_only"
    implementation = "cil_bench.api:Part"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    starts_over = "memory"


class AllImagesOptions(PartOptions):
    """The upper bound: for each task, trains a new network on all images of all classes so far."""

    name = "all_images"
    implementation = "cil_bench.api:Part"
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    role = KEEPER
    starts_over = "all"


PARTS = (
    RehearsalOptions,
    ExemplarMeansOptions,
    SigmoidDistillationOptions,
    TaskDistillationOptions,
    BalancedPhaseOptions,
    CosineDistillationOptions,
    MarginRankingOptions,
    SignedFeaturesOptions,
    AuxiliaryLossOptions,
    StageCopiesOptions,
    PooledDistillationOptions,
    GradientProjectionOptions,
    GradientConstraintsOptions,
    MemoryOnlyOptions,
    AllImagesOptions,
)
