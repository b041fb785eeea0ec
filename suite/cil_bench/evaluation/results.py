"""What is measured after one task, as the records store it. Every metric derives from these counts."""

import math
from typing import Literal

from pydantic import field_validator

from cil_bench.plugin import Model


class Example(Model):
    """One prototype's similarity map on the first test image of its class, for the gallery of explanations.

    Attributes:
        prototype: Its number within its class.
        iou: The overlap with the map that it had when the class was taught.
    """

    label: int
    prototype: int
    similarities: list[list[float]]
    iou: float | None


class TaskScore(Model):
    """How the classes that one task brought, or its domain, were scored in one evaluation.

    The lists have an entry for each of those classes, and so are empty for a task that brought none.

    Attributes:
        images: How many images were scored.
        correct: How many were predicted correctly among all classes seen.
        correct_task_aware: How many were predicted correctly among the classes that this task brought. It is empty
            on a stream in which classes return.
        correct_top5: How many had their label among the five highest scores.
        correct_by_variant: How many were correct under each of the other scores that parts offer.
        iou: How well the prototypes' maps overlap those from just after this task was learned. See `Overlap`.
        iou_chance: The same against the maps of another image of the class.
        constant_maps: How many maps were left out of the IoU because they were constant.
        examples: Maps for the gallery. Only the first task has any.
        explanation_size: How many prototypes give 90% of a prediction's evidence. It is measured after the last task,
            if the method predicts by prototypes.
    """

    images: list[int]
    correct: list[int]
    correct_task_aware: list[int]
    correct_top5: list[int] = []
    correct_by_variant: dict[str, list[int]] = {}
    iou: float | None = None
    iou_chance: float | None = None
    constant_maps: int = 0
    examples: list[Example] = []
    explanation_size: list[float] = []


class MeanDrift(Model):
    """How well a method knows its old classes' mean embeddings. `drift.py` defines the single numbers.

    Attributes:
        distance: For each old class, the distance from its estimated to its true mean.
        unmoved_distance: The same for the mean as the method had it when the class was taught.
        cosine: For each old class, the cosine between its estimated and its true mean.
        unmoved_cosine: The same for the mean as the method had it when the class was taught.
        paths: For each of the first classes and each task, the true mean's x and y in a plane, and then the estimated
            mean's. Only the last task's result has them.
    """

    distance: list[float]
    unmoved_distance: list[float]
    cosine: list[float]
    unmoved_cosine: list[float]
    relation_change: float
    true_relation_change: float
    class_entropy: float
    class_cross_entropy: float
    image_entropy: float
    paths: list[list[list[float]]] = []


class ScoreWithinTask(Model):
    """An evaluation in the middle of a task of an online stream.

    Attributes:
        images: How many of the stream's images had arrived.
        accuracy: The mean over the classes that had appeared, each competing with those alone.
    """

    images: int
    accuracy: float


class Measurement(Model):
    """What a plug-in's metric gave after one task.

    Attributes:
        version: The version of the metric's code. A value of another version is out of date.
        value: It is `None` if the metric has no meaning here, or has failed.
        error: Why it has failed, if it has. The lines after the first are the frames of its own code.
        measured_at: The time, in seconds since 1970.
    """

    version: str
    value: float | None = None
    error: str = ""
    measured_at: float


class LoggedNumber(Model):
    """A number that a part recorded with `ctx.log`, in or after an `epoch` of its task. Epoch 0 is before the first."""

    epoch: int
    name: str
    # JSON has no such numbers, so they are stored as the texts that `float` reads.
    value: float | Literal["nan", "inf", "-inf"]

    @field_validator("value", mode="before")
    @classmethod
    def _as_text_unless_finite(cls, value: object) -> object:
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class ResultAfterTask(Model):
    """What one task's training cost, and how the learner scored after it.

    Attributes:
        tasks: A score for each task so far.
        drift: How far the old classes' estimated means are from the true ones, if the method estimates any.
        confusion: After the last task, rows of a true label, a predicted one and their count, wherever that is not 0.
        within_task: The evaluations before the task's end, if the spec has `evaluate_every`.
        images_seen: How many training images the stream has had, if the spec has `evaluate_every`.
        losses: Each epoch's mean losses, by name.
        logged: The numbers that parts have logged.
        metrics: What each plug-in's metric gave, by its name.
        notes: Caveats for the reader, from the loop and the parts.
        parameters: The size of the network. Like the next two, it may be unknown for a method trained outside.
        stored_bytes: The size of what the method keeps for later tasks, besides one backbone and the head.
        stored_images: How many images the method keeps for later tasks.
        flops: After the last task, what predicting one image costs. A multiplication and an addition count as two.
        finished_at: The time, in seconds since 1970.
        weights: After the first task, the full name of the pretrained weights and a hash of their values.
    """

    tasks: list[TaskScore]
    drift: MeanDrift | None = None
    confusion: list[list[int]] = []
    within_task: list[ScoreWithinTask] = []
    images_seen: int | None = None
    losses: list[dict[str, float]]
    logged: list[LoggedNumber] = []
    metrics: dict[str, Measurement] = {}
    notes: list[str]
    train_seconds: float
    checkpoint_seconds: float
    parameters: int | None
    stored_bytes: int | None
    stored_images: int | None = None
    flops: int | None = None
    device: str
    gpu_arithmetic: str = ""
    code_version: str
    libraries: str = ""
    finished_at: float
    weights: str | None = None
