"""Measures the plug-ins' metrics on a finished trial's checkpoints, so that adding a metric trains nothing."""

from collections.abc import Iterator

from cil_bench.evaluation.plugin_metrics import Meters
from cil_bench.evaluation.results import Measurement
from cil_bench.store.checkpoint_names import task_checkpoint
from cil_bench.store.checkpoints import load_checkpoint
from cil_bench.store.storage import Storage
from cil_bench.worker.jobs import Event, Job
from cil_bench.worker.task_runner import TaskRunner

# Other hardware rounds otherwise, which may change this share of the answers. More means that it is another model.
_SHARE_THAT_MAY_CHANGE = 0.01


def remeasure(job: Job, runner: TaskRunner, storage: Storage, meters: Meters) -> Iterator[Event]:
    """Yields an event with the metrics after each task that the job names."""
    for number, correct in job.lacking_metrics.items():
        yield Event(task=number, metrics={number: _metrics_after(number, correct, runner, storage, meters)})


def _metrics_after(
    number: int, correct: list[int], runner: TaskRunner, storage: Storage, meters: Meters
) -> dict[str, Measurement]:
    """Scores the checkpoint after task `number`. `correct` has each class's right answers, as the record has them."""
    checkpoint = load_checkpoint(storage, task_checkpoint(runner.trial.key, number))
    if not checkpoint:
        return meters.all_failed(f"the checkpoint after task {number} is damaged.")
    learner = runner.learner(checkpoint["learner"], number)
    with runner.limited_threads():
        evaluation = runner.evaluator(meters).evaluate(learner, runner.stream.evaluation_after(number))
    correct_now = [count for task in evaluation.tasks for count in task.correct]
    changed = sum(abs(now - then) for now, then in zip(correct_now, correct, strict=True))
    images = sum(sum(task.images) for task in evaluation.tasks)
    if changed > _SHARE_THAT_MAY_CHANGE * images:
        return meters.all_failed(f"the checkpoint after task {number} no longer predicts as the trial did.")
    return evaluation.metrics
