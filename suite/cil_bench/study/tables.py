"""The result tables, from the output folder's records."""

import json
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import pandas as pd

from cil_bench.evaluation.metrics import METRICS, class_accuracies, summarise
from cil_bench.evaluation.results import MeanDrift
from cil_bench.study.folder import Candidate, OutputFolder, Record, Row

_NAME = ["setting", "method", "seed"]
_COSTS = ["train_seconds", "parameters", "stored_bytes"]
_CONTEXT = ["backbone", "head", "precision", "tuning", "reconstruction", "constant_maps", "notes", "error"]
RESULT_COLUMNS = [*_NAME, "status", "track", *METRICS, *_COSTS, "iou_chance", *_CONTEXT, "protocol", "key"]
ACCURACY_COLUMNS = [*_NAME, "step", "task", "images", "acc", "acc_task_aware", "iou", "iou_chance"]
DRIFT_COLUMNS = [*_NAME, "step", "acc", *(name for name in MeanDrift.model_fields if name != "paths")]
SEARCH_COLUMNS = ["setting", "method", "trial", "params", "validation_score", "chosen", "status", "tasks"]


def result_tables(folder: OutputFolder, rows: Sequence[Row]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A result for every row, with the status `pending` if it has not ended; and the finished rows' accuracies."""
    results, accuracies = [], []
    for row in rows:
        record = folder.record(row.key)
        results.append(row.model_dump() | _outcome(row, record))
        if record and record.is_finished:
            accuracies += _accuracies(row, record)
    counts = dict.fromkeys(["parameters", "stored_bytes", "constant_maps"], "Int64")
    variants = list(dict.fromkeys(name for result in results for name in result if name.startswith("final_acc/")))
    numbers = dict.fromkeys([*METRICS, "train_seconds", "iou_chance", *variants], "float64")
    return (
        pd.DataFrame(results, columns=RESULT_COLUMNS + variants).astype(counts | numbers),
        pd.DataFrame(accuracies, columns=ACCURACY_COLUMNS),
    )


def drift_summary(drift: MeanDrift) -> dict[str, float]:
    """Averaged over the old classes."""
    values = drift.model_dump(exclude={"paths"})
    return {name: fmean(value) if isinstance(value, list) else value for name, value in values.items()}


def drift_table(folder: OutputFolder, rows: Sequence[Row]) -> pd.DataFrame:
    """For each later step of the finished trials that keep class means."""
    lines = [
        [
            row.setting,
            row.method,
            row.seed,
            number,
            fmean(class_accuracies(step.tasks)),
            *drift_summary(step.drift).values(),
        ]
        for row in rows
        if (record := folder.record(row.key)) and record.is_finished
        for number, step in enumerate(record.steps, 1)
        if step.drift
    ]
    return pd.DataFrame(lines, columns=DRIFT_COLUMNS)


def search_table(candidates: Sequence[Candidate]) -> pd.DataFrame:
    ended = [c.model_dump() | {"params": json.dumps(c.params)} for c in candidates if c.status != "pending"]
    return pd.DataFrame(ended, columns=SEARCH_COLUMNS)


def costs(record: Record) -> dict[str, float]:
    return {
        "train_seconds": round(sum(step.train_seconds for step in record.steps), 2),
        "parameters": record.steps[-1].parameters,
        "stored_bytes": record.steps[-1].stored_bytes,
    }


def _outcome(row: Row, record: Record | None) -> dict[str, Any]:
    if record is None:
        return {"status": "failed" if row.search_failure else "pending", "error": row.search_failure}
    trial = record.trial
    network = {
        "backbone": trial.backbone.name + " (pretrained)" * trial.backbone.pretrained,
        "head": trial.head.name,
        "precision": trial.train.precision,
    }
    if not record.is_finished:
        return network | (
            {"status": "failed", "error": record.failure.cause} if record.failure else {"status": "pending"}
        )
    return {
        **network,
        **summarise([step.tasks for step in record.steps]),
        **costs(record),
        "status": "finished",
        "constant_maps": sum(task.constant_maps for step in record.steps for task in step.tasks),
        "notes": " ".join(dict.fromkeys(note for step in record.steps for note in step.notes)),
    }


def _accuracies(row: Row, record: Record) -> list[list[Any]]:
    return [
        [
            *(row.setting, row.method, row.seed, step_number, task_number, sum(task.images)),
            *(fmean(class_accuracies([task])), fmean(class_accuracies([task], task_aware=True))),
            *(task.iou, task.iou_chance),
        ]
        for step_number, step in enumerate(record.steps, 1)
        for task_number, task in enumerate(step.tasks, 1)
    ]
