"""The messages between `estimate` and the process that makes its dry runs."""

from cil_bench.plugin import Model
from cil_bench.spec.trial import Trial


class Request(Model):
    trial: Trial
    entries: dict[str, bool]
    """The decoded images of all the trials that this one stands for, and whether they are for training."""
    plugins: list[str]
    use_gpu: bool


class TimedTask(Model):
    """The seconds are those of the real task."""

    task: int
    """Counts from 0."""
    epochs: float
    hooks: float
    """What the parts do before the epochs and after them."""
    trunks: float
    """The pass through frozen stages, which a worker remembers from one trial to the next."""
    scoring: float
    upkeep: float
    """Building the learner, and saving it."""
    has_trained: bool
    whole_bytes: int
    changed_bytes: int
    """Of a checkpoint that leaves out the weights that the one before has."""


class FeaturePass(Model):
    """What the feature store lacks."""

    store: str
    missing: dict[str, int]
    """Images, by their entry in the cache."""
    image_seconds: float
    image_bytes: int


class Timing(Model):
    tasks: list[TimedTask]
    """The first, the second and the last."""
    features: list[FeaturePass]
    trunk_bytes: int
    first_task_bytes: int
    """Of the checkpoint that trials share, or 0 if they cannot."""
    memory_bytes: int
    gpu_memory_bytes: int
    may_stop_early: bool


class Answer(Model):
    timing: Timing | None = None
    error: str | None = None
