"""Builds the output folder's CSV tables from the records.

In these tables, the column `step` is the number of tasks learned so far.
"""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import IO, Any

import pandas as pd

from cil_bench.base.hashing import digest
from cil_bench.evaluation.metrics import (
    ANYTIME_METRIC,
    METRICS,
    TOP5_METRICS,
    anytime_curve,
    class_accuracies,
    mean_accuracy,
    trial_metrics,
)
from cil_bench.evaluation.results import MeanDrift, Measurement, ResultAfterTask
from cil_bench.report.folder_rows import FolderRows
from cil_bench.report.stored_specs import swept_values
from cil_bench.spec.metrics import MetricDescription
from cil_bench.spec.trial import Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record, Row
from cil_leaderboard import describe_split
from cil_leaderboard.inputs.metrics import variant_columns
from cil_leaderboard.tables.escaping import as_csv_text

# These columns name a method in a setting, and one of its seeds.
METHOD_COLUMNS = ["setting", "method"]
SEED_COLUMNS = [*METHOD_COLUMNS, "seed"]

# Add a new column at the end, so that the others keep their positions.
RESULT_COLUMNS = [
    *SEED_COLUMNS,
    "status",
    "track",
    *METRICS,
    "train_seconds",
    "parameters",
    "stored_bytes",
    "iou_chance",
    "backbone",
    "head",
    "precision",
    "tuning",
    "reconstruction",
    "constant_maps",
    "notes",
    "error",
    "protocol",
    "key",
    "ours",
    "device",
    "dataset",
    "split",
    "image_size",
    "leaked_images",
    "data_id",
    "method_id",
    "weights",
    "engine",
    "claims",
    *TOP5_METRICS,
    "validation",
    "cautions",
    "code_version",
    "libraries",
    "explanation_size",
    "gpu_arithmetic",
    "flops",
    "swept",
    "stored_images",
    "memory",
    ANYTIME_METRIC,
    "calibration_error",
    "trained_outside",
]
ACCURACY_COLUMNS = [*SEED_COLUMNS, "step", "task", "images", "acc", "acc_task_aware", "iou", "iou_chance", "classes"]
CLASS_COLUMNS = [*SEED_COLUMNS, "class", "task", "images"]
DRIFT_COLUMNS = [*SEED_COLUMNS, "step", "acc", *(name for name in MeanDrift.model_fields if name != "paths")]
ANYTIME_COLUMNS = [*SEED_COLUMNS, "images", "acc"]
SEARCH_COLUMNS = [*METHOD_COLUMNS, "trial", "params", "validation_score", "chosen", "status", "tasks", "current"]
LOGGED_COLUMNS = [*SEED_COLUMNS, "task", "epoch", "name", "value"]
METRIC_COLUMNS = [*SEED_COLUMNS, "step", "classes", "name", "value"]
LOSS_COLUMNS = [*SEED_COLUMNS, "task", "epoch", "loss", "value"]

# pandas cannot tell the type of a column of results.csv that has gaps or is empty.
_INTEGER_COLUMNS = ["parameters", "stored_bytes", "stored_images", "flops", "constant_maps", "image_size", "engine"]
_FLOAT_COLUMNS = [
    *METRICS,
    *TOP5_METRICS,
    ANYTIME_METRIC,
    "train_seconds",
    "iou_chance",
    "explanation_size",
    "validation",
    "calibration_error",
]
_TEXT_COLUMNS = [
    "head",
    "precision",
    "notes",
    "error",
    "device",
    "split",
    "data_id",
    "method_id",
    "weights",
    "claims",
    "cautions",
    "code_version",
    "libraries",
    "gpu_arithmetic",
    "swept",
]

# `method_id` leaves these out of a trial's description, so that seeds from different machines count as one method.
_MAY_VARY_BY_SEED: Any = {
    "tasks": True,
    "label_names": True,
    "texts": True,
    "seed": True,
    "threads": True,
    "train": {"precision"},
}


@dataclass(frozen=True)
class Tables:
    """A study's tables. Only `results` and `logged` hold trials that have not finished.

    Attributes:
        results: A line for each method and seed, whose status is `pending` if its trial has not ended.
        accuracy: The accuracy on each task, after each task.
        classes: Each class's number of correct test images, after each task.
        drift: The drift of the old classes' means, after each task.
        anytime: The accuracy at every evaluation, for the trials that have `evaluate_every`.
        logged: The numbers that parts have logged.
        metrics: Each plug-in's metric, after each task.
    """

    results: pd.DataFrame
    accuracy: pd.DataFrame
    classes: pd.DataFrame
    drift: pd.DataFrame
    anytime: pd.DataFrame
    logged: pd.DataFrame
    metrics: pd.DataFrame


def read_tables(folder: OutputFolder, rows: Sequence[Row], manifest: Manifest) -> Tables:
    """Reads the rows' records, one at a time, into tables."""
    results = []
    accuracies = []
    classes = []
    drifts = []
    anytime = []
    logged = []
    metrics = []
    for row in rows:
        record = folder.record(row.key)
        name = (row.setting, row.method, row.seed)
        results.append(_planned_columns(row, manifest.name) | _recorded_columns(row, record))
        if record:
            logged += [(*name, *line) for line in _logged_lines(record)]
        if record and record.is_finished:
            _add_plugin_metrics(results[-1], record, manifest.metrics)
            metrics += [(*name, *line) for line in _metric_lines(record, manifest.metrics)]
            accuracies += [(*name, *line) for line in _accuracy_lines(record)]
            classes += [(*name, *line) for line in _class_lines(record)]
            drifts += [(*name, *line) for line in _drift_lines(record)]
            anytime += [(*name, *point) for point in anytime_curve(record.steps)]
    return Tables(
        results=_results_table(results, [metric.name for metric in manifest.metrics]),
        accuracy=pd.DataFrame(accuracies, columns=ACCURACY_COLUMNS),
        classes=_classes_table(classes),
        drift=pd.DataFrame(drifts, columns=DRIFT_COLUMNS),
        anytime=pd.DataFrame(anytime, columns=ANYTIME_COLUMNS),
        logged=pd.DataFrame(logged, columns=LOGGED_COLUMNS),
        metrics=pd.DataFrame(metrics, columns=METRIC_COLUMNS),
    )


def search_table(manifest: Manifest) -> pd.DataFrame:
    """Returns search.csv, with a line for each search trial that has ended. Earlier searches are not `current`."""
    lines = []
    for is_current, candidates in ((True, manifest.candidates), (False, manifest.earlier_candidates)):
        for candidate in candidates:
            if candidate.status != "pending":
                lines.append(candidate.model_dump() | {"params": json.dumps(candidate.params), "current": is_current})
    return pd.DataFrame(lines, columns=SEARCH_COLUMNS)


def write_losses(sources: Sequence[FolderRows], file: IO[str]) -> None:
    """Writes losses.csv one record at a time, because a large study has millions of lines."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(LOSS_COLUMNS)
    for source in sources:
        for row, record in source.finished(source.rows):
            name = (as_csv_text(row.setting), as_csv_text(row.method), row.seed)
            writer.writerows((*name, *line) for line in _loss_lines(record))


def describe_tasks(trial: Trial) -> str:
    """Describes the tasks' sizes and the kind of stream, as in `50 + 10×5` or `5×2, domain-incremental, online`."""
    if trial.blurring:
        # Which classes first appear in which task differs from seed to seed.
        phrases = [f"{len(trial.tasks)} blurry tasks with {len(trial.classes)} classes in all"]
        phrases += [f"{key} {share:g}" for key, share in zip(("disjoint", "blur"), trial.blurring, strict=True)]
    else:
        phrases = [describe_split([len(task) for task in trial.tasks])]
    if trial.stream == "domain":
        phrases.append("domain-incremental")
    if trial.train.online:
        phrases.append("online")
    return ", ".join(phrases)


def drift_summary(drift: MeanDrift) -> dict[str, float]:
    """Returns each measure of drift, averaged over the old classes."""
    values = drift.model_dump(exclude={"paths"})
    return {name: fmean(value) if isinstance(value, list) else value for name, value in values.items()}


def current_measurements(result: ResultAfterTask, metrics: Sequence[MetricDescription]) -> dict[str, Measurement]:
    """Returns what these plug-ins' metrics gave after a task. What an earlier version of one gave is left out."""
    versions = {metric.name: metric.version for metric in metrics}
    return {name: found for name, found in result.metrics.items() if found.version == versions.get(name)}


def costs(record: Record) -> dict[str, float | None]:
    """Returns a trial's whole training time, and its other costs after the last task."""
    last = record.steps[-1]
    return {
        "train_seconds": round(sum(result.train_seconds for result in record.steps), 2),
        "parameters": last.parameters,
        "stored_bytes": last.stored_bytes,
        "stored_images": last.stored_images,
        "flops": last.flops,
    }


def _planned_columns(row: Row, study: str) -> dict[str, Any]:
    """Returns the columns of results.csv that are known before the row's trial runs."""
    swept = swept_values(study, row.setting)
    return row.model_dump() | {
        "claims": json.dumps([dict(published) for published in row.claims]) if row.claims else None,
        "cautions": json.dumps(row.cautions, ensure_ascii=False) if row.cautions else None,
        "swept": json.dumps(swept, ensure_ascii=False) if swept else None,
    }


def _recorded_columns(row: Row, record: Record | None) -> dict[str, Any]:
    """Returns the columns of results.csv that come from the row's record, as far as its trial has got."""
    if record is None:
        return {"status": "failed" if row.search_failure else "pending", "error": row.search_failure}
    columns = _trial_columns(row, record)
    if record.is_finished:
        return columns | _finished_columns(record)
    if record.failure:
        return columns | {"status": "failed", "error": record.failure.cause}
    return columns | {"status": "pending"}


def _trial_columns(row: Row, record: Record) -> dict[str, Any]:
    """Returns the columns that describe what was trained. A merge compares the two ids to find conflicts."""
    trial = record.trial
    image_files = []
    for task in trial.tasks:
        image_files.append([(entry.train, entry.test) for entry in task])
    method_description: list[Any] = [trial.description(**_MAY_VARY_BY_SEED)]
    if row.plugin_data:
        method_description.append(row.plugin_data)
    return {
        "backbone": trial.backbone_title,
        "memory": trial.stated_memory.title if trial.stated_memory else row.memory,
        "head": None if trial.outside else trial.head.name,
        "precision": None if trial.outside else trial.train.precision,
        "split": describe_tasks(trial),
        "image_size": trial.image_size,
        "engine": trial.engine,
        "data_id": digest(image_files),
        "method_id": digest(*method_description),
        "validation": trial.validation,
        "weights": record.steps[0].weights if record.steps else None,
    }


def _finished_columns(record: Record) -> dict[str, Any]:
    """Returns a finished trial's metrics and costs, and all that it ran on, which may change when it is resumed."""
    results = record.steps
    return {
        **trial_metrics(record.trial, results),
        **costs(record),
        "status": "finished",
        "device": ", ".join(dict.fromkeys(result.device for result in results)),
        "code_version": "; ".join(dict.fromkeys(result.code_version for result in results)),
        "libraries": _distinct(result.libraries for result in results),
        "gpu_arithmetic": _distinct(result.gpu_arithmetic for result in results),
        "constant_maps": sum(scores.constant_maps for result in results for scores in result.tasks),
        "notes": " ".join(dict.fromkeys(note for result in results for note in result.notes)),
    }


def _add_plugin_metrics(columns: dict[str, Any], record: Record, metrics: Sequence[MetricDescription]) -> None:
    """Adds each metric's value after the last task to a finished trial's columns, or a note if it has failed there."""
    for name, measurement in current_measurements(record.steps[-1], metrics).items():
        columns[name] = measurement.value
        if measurement.error:
            cause = measurement.error.partition("\n")[0].rstrip(".")
            columns["notes"] = f"{columns['notes']} The metric {name} failed: {cause}.".strip()


def _distinct(texts: Iterable[str]) -> str | None:
    """Joins the different texts that are not empty, or returns None if there are none."""
    distinct = dict.fromkeys(text for text in texts if text)
    return "; ".join(distinct) if distinct else None


def _results_table(lines: list[dict[str, Any]], plugin_metrics: list[str]) -> pd.DataFrame:
    """Returns the lines as a table with typed columns, in which each row without a record joins its method's others."""
    variants = variant_columns(dict.fromkeys(name for line in lines for name in line))
    added = variants + [name for name in plugin_metrics if name not in RESULT_COLUMNS]
    types: dict[str, Any] = dict.fromkeys(_INTEGER_COLUMNS, "Int64")
    types |= dict.fromkeys([*_FLOAT_COLUMNS, *added], float)
    types |= dict.fromkeys(_TEXT_COLUMNS, "object")
    table = pd.DataFrame(lines, columns=RESULT_COLUMNS + added).astype(types)

    # A search may have chosen another backbone or budget than was planned, and only records show which.
    has_record = table.split.notna()
    method_keys = [table.setting, table.method]
    recorded_backbone = table.backbone.where(has_record)
    method_backbone = recorded_backbone.groupby(method_keys).transform("first")
    planned_backbone = table.backbone.replace("", None)
    setting_backbone = recorded_backbone.groupby(table.setting).transform("first")
    table["backbone"] = method_backbone.fillna(planned_backbone).fillna(setting_backbone).fillna("")
    method_budget = table.memory.where(has_record).groupby(method_keys).transform("first")
    table["memory"] = method_budget.fillna(table.memory).fillna("")
    return table


def _classes_table(lines: list[tuple[Any, ...]]) -> pd.DataFrame:
    """Returns the lines as a table with a column `correct_N` for each task of the longest stream."""
    width = max(map(len, lines), default=len(CLASS_COLUMNS))
    task_count = width - len(CLASS_COLUMNS)
    count_columns = [f"correct_{number}" for number in range(1, task_count + 1)]
    padded = [line + (None,) * (width - len(line)) for line in lines]
    table = pd.DataFrame(padded, columns=CLASS_COLUMNS + count_columns)
    return table.astype(dict.fromkeys(count_columns, "Int32"))


def _accuracy_lines(record: Record) -> Iterator[tuple[Any, ...]]:
    """Yields the values of `ACCURACY_COLUMNS` from `step` on."""
    for after_task, result in enumerate(record.steps, 1):
        for tested_task, scores in enumerate(result.tasks, 1):
            if not scores.images:
                # This task of a blurry stream brought no class.
                continue
            yield (
                after_task,
                tested_task,
                sum(scores.images),
                mean_accuracy([scores]),
                mean_accuracy([scores], task_aware=True),
                scores.iou,
                scores.iou_chance,
                len(scores.images),
            )


def _class_lines(record: Record) -> Iterator[tuple[Any, ...]]:
    """Yields each class's name, task and number of test images, and how many of those were right after each task."""
    for task_index, entries in enumerate(record.trial.tasks):
        scores_since = [result.tasks[task_index] for result in record.steps[task_index:]]
        not_yet_seen = [None] * task_index
        for position, (entry, images) in enumerate(zip(entries, scores_since[0].images, strict=True)):
            correct = [scores.correct[position] for scores in scores_since]
            yield entry.name, task_index + 1, images, *not_yet_seen, *correct


def _drift_lines(record: Record) -> Iterator[tuple[Any, ...]]:
    """Yields the values of `DRIFT_COLUMNS` from `step` on."""
    for after_task, result in enumerate(record.steps, 1):
        if result.drift:
            accuracy = fmean(class_accuracies(result.tasks))
            yield after_task, accuracy, *drift_summary(result.drift).values()


def _logged_lines(record: Record) -> Iterator[tuple[Any, ...]]:
    """Yields the values of `LOGGED_COLUMNS` from `task` on."""
    for task, result in enumerate(record.steps, 1):
        for entry in result.logged:
            yield task, entry.epoch, entry.name, float(entry.value)


def _metric_lines(record: Record, metrics: Sequence[MetricDescription]) -> Iterator[tuple[Any, ...]]:
    """Yields the values of `METRIC_COLUMNS` from `step` on."""
    for after_task, result in enumerate(record.steps, 1):
        classes = sum(len(scores.images) for scores in result.tasks)
        for name, measurement in current_measurements(result, metrics).items():
            if measurement.value is not None:
                yield after_task, classes, name, measurement.value


def _loss_lines(record: Record) -> Iterator[tuple[Any, ...]]:
    """Yields the values of `LOSS_COLUMNS` from `task` on. Epochs count from 1 in each task."""
    for task, result in enumerate(record.steps, 1):
        for epoch, losses in enumerate(result.losses, 1):
            for name, value in losses.items():
                yield task, epoch, as_csv_text(name), f"{value:.7g}"
