"""Chooses the tags, parameters and metrics that MLflow gets for each trial and each search."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import yaml

from cil_bench.base.hashing import digest
from cil_bench.evaluation.metrics import anytime_curve, mean_accuracy, trial_metrics
from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.report.csv_tables import costs, current_measurements, drift_summary
from cil_bench.report.dotted_settings import shown
from cil_bench.spec.metrics import MetricDescription
from cil_bench.spec.trial import Trial
from cil_bench.store.records import Candidate, Record, Row
from cil_bench.tracking.run_description import ATTEMPT_TAG, Point, Run, milliseconds
from cil_bench.tracking.run_names import RunNames

# MLflow refuses very long tags and names.
MAX_TAG_LENGTH = 5000
_MAX_NAME_LENGTH = 200
_KNOWN_OF_OUTSIDE_TRIALS = {"stream", "image_size", "resize", "interpolation", "validation", "seed"}
# The steps of this metric are the images of an online stream that have arrived.
ACCURACY_BY_IMAGES = "acc_by_images"


def row_identity(row: Row) -> str:
    """Returns the identity of the run of a row's trial."""
    return digest(row.setting, row.method, row.key)


def trial_run(row: Row, record: Record, metrics: Sequence[MetricDescription], names: RunNames) -> Run:
    """Returns the run of one seed of a method, which is scored on test images and by the plug-ins' `metrics`."""
    tags = {
        "kind": "trial",
        "setting": row.setting,
        "method": row.method,
        "track": row.track,
        "tuning": row.tuning,
        "current": "true",
        "caveats": " ".join(row.cautions)[:MAX_TAG_LENGTH],
        **origin_tags(row.ours, row.reconstruction, row.trained_outside),
    }
    if record.attempt > 1:
        tags[ATTEMPT_TAG] = str(record.attempt)
    run = _run_of_record(row_identity(row), f"{names.of(row.setting, row.method)}, seed {row.seed}", tags, record)
    run.metrics.extend(plugin_metric_points(record, metrics))
    return replace(run, params=run.params | {"setting": row.setting, "method": row.method})


def search_run(candidates: Sequence[Candidate], names: RunNames) -> Run:
    """Returns the run under which the trials of one method's search are nested."""
    first = candidates[0]
    tags = {"kind": "search", "setting": first.setting, "method": first.method}
    chosen = next((candidate for candidate in candidates if candidate.chosen), None)
    if chosen:
        status = "FINISHED"
        tags["chosen"] = f"trial {chosen.trial}"
        tags["searched"] = _searched_values(chosen)
        tags["chosen_params"] = json.dumps(chosen.params)
    elif any(candidate.status == "pending" for candidate in candidates):
        status = "RUNNING"
    else:
        status = "FAILED"
    identity = digest(first.setting, first.method, first.key, "search")
    return Run(identity, f"{names.of(first.setting, first.method)}, search", status, tags)


def candidate_run(candidate: Candidate, record: Record, parent: Run) -> Run:
    """Returns the run of one trial of a search, which is scored on validation images."""
    tags = {
        "kind": "search trial",
        "setting": candidate.setting,
        "method": candidate.method,
        "chosen": str(candidate.chosen).lower(),
        "outcome": candidate.status,
        "searched": _searched_values(candidate),
    }
    identity = digest(parent.identity, candidate.key)
    name = f"{parent.name} trial {candidate.trial}"
    # The prefix keeps validation scores out of the columns that rank test results.
    run = _run_of_record(identity, name, tags, record, metric_prefix="validation/")
    # A trial that was stopped early was scored on fewer classes.
    if candidate.status == "finished" and candidate.validation_score is not None:
        run.metrics.append(Point("validation_score", candidate.validation_score, run.ended or 0, candidate.tasks))
    return replace(run, parent=parent, status="KILLED" if candidate.status == "stopped" else run.status)


def origin_tags(ours: bool, reconstruction: bool, trained_outside: bool) -> dict[str, str]:
    """Returns the tag `origin`, or no tag for a method that is as its paper has it."""
    marks = []
    if ours:
        marks.append("cil-bench")
    if reconstruction:
        marks.append("reconstruction")
    if trained_outside:
        marks.append("trained outside")
    return {"origin": ", ".join(marks)} if marks else {}


def parameters(trial: Trial) -> dict[str, str]:
    """Returns a trial's settings as text, under dotted names."""
    if trial.outside:
        return dict(_flattened(trial.model_dump(include=_KNOWN_OF_OUTSIDE_TRIALS)))
    # The fields that are named here are left out of the description, and added in a shorter form.
    settings = trial.description(first_task_parts=True, tasks=True, label_names=True, head=True, parts=True)
    settings["head"] = trial.head.name
    settings["parts"] = [part.name for part in trial.parts]
    settings["task_sizes"] = [len(task) for task in trial.tasks]
    options = {component.name: component.options for component in [trial.head, *trial.parts]}
    return dict(_flattened(settings)) | dict(_flattened(options))


def points(record: Record, metric_prefix: str = "") -> Iterator[Point]:
    """Yields a trial's scores after each task, and its losses after each epoch, which count on across tasks.

    The times come from the record, so logging a point again changes nothing.
    """
    epoch = 0
    has_epochs = any(result.losses for result in record.steps)
    for after_task, result in enumerate(record.steps, 1):
        time = milliseconds(result.finished_at)
        scores = _scores_after_task(result)
        if after_task == len(record.trial.tasks):
            scores |= trial_metrics(record.trial, record.steps)
            scores |= costs(record)
        for name, value in scores.items():
            if value is not None:
                yield Point(_allowed_path(metric_prefix + name), value, time, after_task)
        for images, accuracy in anytime_curve([result]):
            yield Point(f"{metric_prefix}{ACCURACY_BY_IMAGES}", accuracy, time, images)
        for entry in result.logged:
            # A method without epochs has its numbers by task.
            step = epoch + entry.epoch if has_epochs else after_task
            # MLflow would show an infinite value as a large finite one.
            value = entry.value if isinstance(entry.value, float) else math.nan
            yield Point(_allowed_path(f"logged/{entry.name}"), value, time, step)
        for losses in result.losses:
            epoch += 1
            for name, loss in losses.items():
                yield Point(f"loss/{_allowed_name(name)}", loss, time, epoch)


def plugin_metric_points(record: Record, metrics: Sequence[MetricDescription]) -> Iterator[Point]:
    """Yields each plug-in's metric after each task. Of two values for one task, MLflow shows the later measured."""
    for after_task, result in enumerate(record.steps, 1):
        for name, measurement in current_measurements(result, metrics).items():
            if measurement.value is not None:
                yield Point(name, measurement.value, milliseconds(measurement.measured_at), after_task)


def _scores_after_task(result: ResultAfterTask) -> dict[str, float | None]:
    scores: dict[str, float | None] = {
        "acc": mean_accuracy(result.tasks),
        "acc_task_aware": mean_accuracy(result.tasks, task_aware=True),
    }
    tasks = list(enumerate(result.tasks, 1))
    scores |= {f"acc_of_task/{number}": mean_accuracy([task]) for number, task in tasks}
    scores |= {f"iou_of_task/{number}": task.iou for number, task in tasks}
    scores |= {f"iou_chance_of_task/{number}": task.iou_chance for number, task in tasks}
    if result.drift:
        scores |= {f"drift/{name}": value for name, value in drift_summary(result.drift).items()}
    return scores


def _run_of_record(identity: str, name: str, tags: dict[str, str], record: Record, metric_prefix: str = "") -> Run:
    """Returns a run with the given tags, and with all that the record holds so far."""
    results = record.steps
    failure = record.failure
    tags = tags | {"key": record.trial.key, "error": failure.cause[:MAX_TAG_LENGTH] if failure else ""}
    started = None
    if results:
        first = results[0]
        started = milliseconds(first.finished_at - first.train_seconds)
        tags["code_version"] = ", ".join(dict.fromkeys(result.code_version for result in results))
        tags["device"] = results[-1].device
        if first.weights:
            tags["weights"] = first.weights

    description = record.trial.description(first_task_parts=True)
    files = {}
    if not record.trial.outside:
        files["resolved-spec.yaml"] = yaml.safe_dump(description, sort_keys=False, allow_unicode=True)
    if failure and failure.traceback:
        files["traceback.txt"] = failure.traceback

    return Run(
        identity,
        name,
        _status(record),
        tags,
        params=parameters(record.trial),
        metrics=list(points(record, metric_prefix)),
        files=files,
        started=started,
        ended=milliseconds(results[-1].finished_at) if record.is_finished else None,
    )


def _status(record: Record) -> str:
    if record.is_finished:
        return "FINISHED"
    return "FAILED" if record.failure else "RUNNING"


def _searched_values(candidate: Candidate) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in candidate.params.items())


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields each innermost value as text, with its dotted name."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value)
            yield _allowed_name(prefix + key), text


def _allowed_path(name: str) -> str:
    """Returns a name that MLflow accepts, and keeps its slashes, by which MLflow groups its charts."""
    return "/".join(_allowed_name(part) for part in name.split("/") if part)


def _allowed_name(name: str) -> str:
    """Returns a name that MLflow accepts, with underscores for the characters that it might refuse."""
    return re.sub(r"[^\w.-]", "_", name)[:_MAX_NAME_LENGTH]
