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
    correct_by_variant: dict[str, list[int]] = {}
    """Under the other scores that parts offer."""
    iou: float | None = None
    """Against the maps of the step that taught the task."""
    iou_chance: float | None = None
    constant_maps: int = 0
    examples: list[Example] = []


class StepResult(Model):
    tasks: list[TaskScore]
    losses: list[dict[str, float]]
    notes: list[str]
    train_seconds: float
    checkpoint_seconds: float
    parameters: int
    stored_bytes: int
    device: str
    code_version: str
    finished_at: float
