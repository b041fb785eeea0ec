"""What is measured after one task. Every metric derives from these counts."""

from cil_bench.plugin import Model


class Example(Model):
    """For the drift gallery: one prototype's map on the first image of its class."""

    label: int
    prototype: int
    similarities: list[list[float]]
    iou: float | None


class TaskScore(Model):
    """One task's classes, scored after some step. The lists have an entry per class."""

    images: list[int]
    correct: list[int]
    correct_task_aware: list[int]
    correct_top5: list[int] = []
    """Among the five highest scores."""
    correct_by_variant: dict[str, list[int]] = {}
    """Under the other scores that parts offer."""
    iou: float | None = None
    """Against the maps of the step that taught the task."""
    iou_chance: float | None = None
    constant_maps: int = 0
    examples: list[Example] = []
    explanation_size: list[float] = []
    """After the last step, if the method predicts by prototypes: how many give 90% of a prediction's evidence."""


class MeanDrift(Model):
    """How well a method knows its old classes' mean embeddings. The lists have an entry per old class.

    `unmoved` is for the means as the method had them when each class was taught.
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
    """After the last step: for each of the first classes and each step, the true x and y, then the estimated."""


class ResultAfterTask(Model):
    tasks: list[TaskScore]
    drift: MeanDrift | None = None
    confusion: list[list[int]] = []
    """After the last step: the true label, the predicted one and the number of images, wherever that is not 0."""
    losses: list[dict[str, float]]
    notes: list[str]
    train_seconds: float
    checkpoint_seconds: float
    parameters: int
    stored_bytes: int
    stored_images: int | None = None
    """How many images the method holds for later tasks."""
    flops: int | None = None
    """After the last step: what predicting one image costs. A multiplication and an addition count as two."""
    device: str
    gpu_arithmetic: str = ""
    code_version: str
    libraries: str = ""
    finished_at: float
    weights: str | None = None
    """In the first step: the full name of the pretrained weights, and a hash of their values."""
