"""The messages between the driver and whatever runs a trial."""

from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.plugin import Model
from cil_bench.spec.trial import Trial
from cil_bench.store.records import Failure


class Job(Model):
    """Bring a trial to the end of some task, from wherever its checkpoints left it."""

    trial: Trial
    tasks: int
    keeps_every_task: bool = False
    """If this search trial wins, a ranked trial will score its checkpoints instead of training the same again."""
    keeps_trained_tasks: bool = False
    """So that a trial with other later tasks can go on from any of them."""
    forerunners: dict[str, int] = {}
    """By their keys, how many of this trial's first tasks other trials have finished."""
    until_measured: bool = False
    """It ends early, after the first task that shows how much GPU memory it needs."""


class Workspace(Model):
    """What all jobs of a run have in common. None of it changes a result."""

    storage: str
    lease: str
    use_gpu: bool
    checkpoint_seconds: float
    share_first_task: bool
    plugin_archive: str | None
    plugins: list[str]
    """Their paths on the driver."""
    plugin_code: dict[str, str]
    """The hashes of their code and data, by the files' paths there."""
    code_version: str


class Event(Model):
    task: int = 0
    """The task under way, counting from 0."""
    epoch: int = 0
    epochs: int = 0
    share_done: float | None = None
    """Of the task's training. It is not known before the first epoch after a restart."""
    features_done: int = 0
    features_due: int = 0
    """Images whose features go into the feature store before the training starts."""
    first_task_stored: bool = False
    steps: list[ResultAfterTask] | None = None
    """All steps so far, whenever there is a new one."""
    reused_tasks: int = 0
    """So many of the steps have just been taken over from a forerunner."""
    failure: Failure | None = None
    spoils_worker: bool = False
    """The failure has left the GPU unusable for this process."""
    is_out_of_gpu_memory: bool = False
    gpu_share: float | None = None
    """After a task that was trained on a GPU: the most of its memory that the job has needed."""

    @property
    def is_progress(self) -> bool:
        """Nothing is lost if such an event is dropped."""
        return not self.first_task_stored and self.steps is None and self.failure is None
