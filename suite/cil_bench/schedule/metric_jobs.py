"""Finds the finished trials that lack a plug-in's metric, and stores what is measured on their checkpoints."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from cil_bench.base.wording import counted
from cil_bench.evaluation.results import Measurement, ResultAfterTask
from cil_bench.spec.metrics import MetricDescription
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoint_names import task_checkpoint, trial_folder
from cil_bench.store.records import Record
from cil_bench.store.storage import Storage
from cil_bench.worker.jobs import Job


class MetricJobs:
    """Makes at most one job for each trial in a run, and tells the user of the metrics that stay empty."""

    def __init__(self, metrics: Iterable[MetricDescription], storage: Storage, say: Callable[[str], None]) -> None:
        self._metrics = list(metrics)
        self._storage = storage
        self._say = say
        self._examined: set[str] = set()
        self._told_errors: set[tuple[str, str]] = set()
        self._trials_without_checkpoint: Counter[str] = Counter()

    def job_for(self, trial: Trial, record: Record, retries_errors: bool) -> Job | None:
        """Returns the job that measures what a finished trial lacks, as far as it has the checkpoints for that."""
        if trial.key in self._examined:
            return None
        self._examined.add(trial.key)
        lacking = {number: self._lacking(result, retries_errors) for number, result in enumerate(record.steps, 1)}
        if not any(lacking.values()):
            return None
        stored = self._storage.names(trial_folder(trial.key))
        correct_by_task = {}
        for number, result in enumerate(record.steps, 1):
            has_checkpoint = posixpath.basename(task_checkpoint(trial.key, number)) in stored
            if lacking[number] and has_checkpoint:
                correct_by_task[number] = [count for task in result.tasks for count in task.correct]
            elif number == len(record.steps):
                self._trials_without_checkpoint.update(each.name for each in lacking[number] if not each.is_detail)
        return Job(trial=trial, tasks=0, lacking_metrics=correct_by_task) if correct_by_task else None

    def with_measured(self, record: Record, measured: Mapping[int, Mapping[str, Measurement]]) -> Record:
        """Returns the record with the measurements that it lacks. Those that are up to date stay as they are."""
        results = list(record.steps)
        for number, measurements in measured.items():
            result = results[number - 1]
            new = {metric.name: measurements[metric.name] for metric in self._lacking(result, retries_errors=True)}
            results[number - 1] = result.model_copy(update={"metrics": result.metrics | new})
        return record.model_copy(update={"steps": results})

    def tell_of_errors(self, record: Record, title: str) -> None:
        """Prints each way in which a metric has failed, the first time that it does."""
        for number, result in enumerate(record.steps, 1):
            for metric in self._metrics:
                measurement = result.metrics.get(metric.name)
                if not measurement or not measurement.error or measurement.version != metric.version:
                    continue
                if (metric.name, measurement.error) not in self._told_errors:
                    self._told_errors.add((metric.name, measurement.error))
                    self._say(f"{title}: the metric {metric.name} failed after task {number}: {measurement.error}")

    def tell_of_lost_checkpoints(self) -> None:
        """Prints for how many trials each metric stays empty because their last checkpoint is gone."""
        for name, trials in self._trials_without_checkpoint.items():
            problem = f"{name} stays empty for {counted(trials, 'trial')} without a last checkpoint."
            self._say(f"Warning: {problem} --again trains anew, and measures it.")

    def _lacking(self, result: ResultAfterTask, retries_errors: bool) -> list[MetricDescription]:
        lacking = []
        for metric in self._metrics:
            found = result.metrics.get(metric.name)
            if found is None or found.version != metric.version or (retries_errors and found.error):
                lacking.append(metric)
        return lacking
