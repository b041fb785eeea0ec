"""Defines the messages between the driver and a worker: a job and its workspace go out, and events come back."""

from cil_bench.evaluation.results import Measurement, ResultAfterTask
from cil_bench.plugin import Model
from cil_bench.spec.trial import Trial
from cil_bench.store.records import Failure


class StoredPrefix(Model):
    """Names a checkpoint that holds the beginning of a trial, though another trial wrote it.

    Attributes:
        checkpoint: Its name in the storage.
        tasks: How many tasks had ended by then. At 0, the first task's epochs are done and the task has yet to end.
        is_from_search: Whether a search trial wrote it for a ranked one. Its scores are then those of the validation
            images, so the test images have yet to be scored.
    """

    checkpoint: str
    tasks: int
    is_from_search: bool = False


class Job(Model):
    """Asks a worker to bring a trial to the end of some task, from wherever its checkpoints left it.

    Attributes:
        tasks: How many of the trial's tasks are finished when the job is done.
        prefixes: The checkpoints of other trials from which it may go on, the longest first.
        keeps_every_task: Whether every task's checkpoint stays. If this search trial wins, a ranked trial scores
            them and need not train.
        keeps_trained_tasks: Whether the checkpoint of each task stays, unless it is large and took no epochs. A trial
            with other later tasks can then go on from there.
        until_measured: Whether the job ends early, after the first task that shows how much GPU memory it needs.
        lacking_metrics: If it has any entry, the job trains nothing, and only measures the plug-ins' metrics on the
            checkpoints after these tasks. Each task's number leads to how many images of each class were right then.
    """

    trial: Trial
    tasks: int
    prefixes: list[StoredPrefix] = []
    keeps_every_task: bool = False
    keeps_trained_tasks: bool = False
    until_measured: bool = False
    lacking_metrics: dict[int, list[int]] = {}


class Workspace(Model):
    """Holds what all jobs of a run have in common. None of it changes a result.

    Attributes:
        storage: The folder or URI of the checkpoints.
        lease: The run's lease on that storage, without which a worker cannot write.
        checkpoint_seconds: The least time between checkpoints within a task.
        plugin_archive: The cache entry with a copy of the user's plug-ins, for nodes that lack their files.
        plugins: The plug-ins' paths on the driver.
        plugin_code: The hashes of their code and data, by the files' paths there.
        code_version: The driver's version, for the records.
    """

    storage: str
    lease: str
    use_gpu: bool
    checkpoint_seconds: float
    plugin_archive: str | None
    plugins: list[str]
    plugin_code: dict[str, str]
    code_version: str


class Event(Model):
    """Tells the driver how far a job has come.

    Attributes:
        task: The task under way, counting from 0.
        epoch: How many of that task's `epochs` are done.
        share_done: The share of the task's training that is done. It is unknown until an epoch has run here.
        features_done: How many of the `features_due` images have gone into the feature store, before any training.
        first_task_stored: Whether the first task's training has just been stored for other trials to share.
        results: The results after all tasks so far. They are sent whenever there is a new one.
        reused_tasks: How many of those results have just been taken over from another trial.
        metrics: What has just been measured on a checkpoint, by the number of the task after which it was stored.
        failure: Why the job has failed. Only its last event can have one.
        spoils_worker: Whether the failure has left the GPU unusable for this process.
        is_out_of_gpu_memory: Whether the failure was a lack of GPU memory.
        gpu_share: After a task that was trained on a GPU, the largest share of its memory that the job has needed.
    """

    task: int = 0
    epoch: int = 0
    epochs: int = 0
    share_done: float | None = None
    features_done: int = 0
    features_due: int = 0
    first_task_stored: bool = False
    results: list[ResultAfterTask] | None = None
    reused_tasks: int = 0
    metrics: dict[int, dict[str, Measurement]] = {}
    failure: Failure | None = None
    spoils_worker: bool = False
    is_out_of_gpu_memory: bool = False
    gpu_share: float | None = None

    @property
    def is_progress(self) -> bool:
        """Whether the event only shows progress, so that nothing is lost if it is dropped."""
        return not self.first_task_stored and self.results is None and not self.metrics and self.failure is None
