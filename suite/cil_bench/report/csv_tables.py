"""The result tables, from the output folder's records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from cil_bench.base.hashing import digest
from cil_bench.evaluation.metrics import METRICS, TOP5_METRICS, class_accuracies, summarise
from cil_bench.evaluation.results import MeanDrift
from cil_bench.report.stored_specs import swept_values
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record, Row
from cil_leaderboard import describe_split

NAME = ["setting", "method", "seed"]
_COSTS = ["train_seconds", "parameters", "stored_bytes"]
_CONTEXT = ["backbone", "head", "precision", "tuning", "reconstruction", "constant_maps", "notes", "error"]
_ORIGIN = [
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
]
RESULT_COLUMNS = [*NAME, "status", "track", *METRICS, *_COSTS, "iou_chance", *_CONTEXT, *_ORIGIN, *TOP5_METRICS]
RESULT_COLUMNS += ["validation", "cautions", "code_version", "libraries", "explanation_size", "gpu_arithmetic"]
RESULT_COLUMNS += ["flops", "swept", "stored_images", "memory"]
ACCURACY_COLUMNS = [*NAME, "step", "task", "images", "acc", "acc_task_aware", "iou", "iou_chance", "classes"]
CLASS_COLUMNS = [*NAME, "class", "task", "images"]
DRIFT_COLUMNS = [*NAME, "step", "acc", *(name for name in MeanDrift.model_fields if name != "paths")]
# Machines may differ in these, and still contribute seeds of one method.
_MAY_VARY_BY_SEED: Any = {"tasks": True, "seed": True, "threads": True, "train": {"precision"}}
SEARCH_COLUMNS = ["setting", "method", "trial", "params", "validation_score", "chosen", "status", "tasks", "current"]


@dataclass(frozen=True)
class Tables:
    results: pd.DataFrame
    """A line for every row, with the status `pending` if it has not ended. The others hold finished trials alone."""
    accuracy: pd.DataFrame
    classes: pd.DataFrame
    drift: pd.DataFrame


def read_tables(folder: OutputFolder, rows: Sequence[Row], study: str = "") -> Tables:
    """Holds one record at a time. `study` starts the names of the settings."""
    results = []
    accuracies = []
    classes = []
    drifts = []
    for row in rows:
        record = folder.record(row.key)
        results.append(
            row.model_dump()
            | {"claims": json.dumps([dict(claim) for claim in row.claims]) if row.claims else None}
            | {"cautions": json.dumps(row.cautions, ensure_ascii=False) if row.cautions else None}
            | {"swept": json.dumps(swept, ensure_ascii=False) if (swept := swept_values(study, row.setting)) else None}
            | _outcome(row, record)
        )
        if record and record.is_finished:
            name = row.setting, row.method, row.seed
            accuracies += [(*name, *line) for line in _accuracies(record)]
            classes += [(*name, *line) for line in _classes(record)]
            drifts += [(*name, *line) for line in _drifts(record)]
    steps = max(map(len, classes), default=0) - len(CLASS_COLUMNS)
    counts = [f"correct_{step + 1}" for step in range(steps)]
    padded = [(*line, *[None] * (len(CLASS_COLUMNS) + steps - len(line))) for line in classes]
    return Tables(
        _results(results),
        pd.DataFrame(accuracies, columns=ACCURACY_COLUMNS),
        pd.DataFrame(padded, columns=CLASS_COLUMNS + counts).astype(dict.fromkeys(counts, "Int32")),
        pd.DataFrame(drifts, columns=DRIFT_COLUMNS),
    )


def search_table(manifest: Manifest) -> pd.DataFrame:
    candidates = [(c, True) for c in manifest.candidates] + [(c, False) for c in manifest.earlier_candidates]
    lines = [c.model_dump() | {"params": json.dumps(c.params), "current": is_current} for c, is_current in candidates]
    return pd.DataFrame([line for line in lines if line["status"] != "pending"], columns=SEARCH_COLUMNS)


def drift_summary(drift: MeanDrift) -> dict[str, float]:
    """Averaged over the old classes."""
    values = drift.model_dump(exclude={"paths"})
    return {name: fmean(value) if isinstance(value, list) else value for name, value in values.items()}


def costs(record: Record) -> dict[str, float | None]:
    return {
        "train_seconds": round(sum(step.train_seconds for step in record.steps), 2),
        "parameters": record.steps[-1].parameters,
        "stored_bytes": record.steps[-1].stored_bytes,
        "stored_images": record.steps[-1].stored_images,
        "flops": record.steps[-1].flops,
    }


def _results(lines: list[dict[str, Any]]) -> pd.DataFrame:
    whole_numbers = ["parameters", "stored_bytes", "stored_images", "flops", "constant_maps", "image_size", "engine"]
    counts = dict.fromkeys(whole_numbers, "Int64")
    variants = list(dict.fromkeys(name for line in lines for name in line if name.startswith("final_acc/")))
    measures = [*METRICS, *TOP5_METRICS, "train_seconds", "iou_chance", "explanation_size", "validation", *variants]
    numbers = dict.fromkeys(measures, float)
    texts = dict.fromkeys(
        ["head", "precision", "notes", "error", "device", "split", "data_id", "method_id", "weights", "claims"],
        "object",
    )
    texts |= dict.fromkeys(["cautions", "code_version", "libraries", "gpu_arithmetic", "swept"], "object")
    table = pd.DataFrame(lines, columns=RESULT_COLUMNS + variants).astype(counts | numbers | texts)
    # A row without a record joins its method's other seeds, whose search may have chosen another backbone.
    recorded = table.backbone.where(table.split.notna())
    of_method = recorded.groupby([table.setting, table.method]).transform("first")
    of_setting = recorded.groupby(table.setting).transform("first")
    table["backbone"] = of_method.fillna(table.backbone.replace("", None)).fillna(of_setting).fillna("")
    # Likewise for the budget, which a search may have chosen.
    budgets = table.memory.where(table.split.notna()).groupby([table.setting, table.method]).transform("first")
    table["memory"] = budgets.fillna(table.memory).fillna("")
    return table


def _outcome(row: Row, record: Record | None) -> dict[str, Any]:
    if record is None:
        return {"status": "failed" if row.search_failure else "pending", "error": row.search_failure}
    trial = record.trial
    description = {
        "backbone": trial.backbone_title,
        "memory": trial.memory.title if trial.memory else row.memory,
        "head": trial.head.name,
        "precision": trial.train.precision,
        "split": describe_split([len(task) for task in trial.tasks]),
        "image_size": trial.image_size,
        "engine": trial.engine,
        "data_id": digest([[(entry.train, entry.test) for entry in task] for task in trial.tasks]),
        "method_id": digest(trial.description(**_MAY_VARY_BY_SEED), *filter(None, [row.plugin_data])),
        "validation": trial.validation,
        "weights": record.steps[0].weights if record.steps else None,
    }
    if not record.is_finished:
        ending = {"status": "failed", "error": record.failure.cause} if record.failure else {"status": "pending"}
        return description | ending
    return {
        **description,
        **summarise([step.tasks for step in record.steps]),
        **costs(record),
        "status": "finished",
        "device": ", ".join(dict.fromkeys(step.device for step in record.steps)),
        "code_version": "; ".join(dict.fromkeys(step.code_version for step in record.steps)),
        "libraries": _distinct(step.libraries for step in record.steps),
        "gpu_arithmetic": _distinct(step.gpu_arithmetic for step in record.steps),
        "constant_maps": sum(task.constant_maps for step in record.steps for task in step.tasks),
        "notes": " ".join(dict.fromkeys(note for step in record.steps for note in step.notes)),
    }


def _distinct(texts: Iterable[str]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, texts))) or None


def _accuracies(record: Record) -> Iterator[tuple[Any, ...]]:
    for step_number, step in enumerate(record.steps, 1):
        for task_number, task in enumerate(step.tasks, 1):
            accuracies = fmean(class_accuracies([task])), fmean(class_accuracies([task], task_aware=True))
            yield step_number, task_number, sum(task.images), *accuracies, task.iou, task.iou_chance, len(task.images)


def _classes(record: Record) -> Iterator[tuple[Any, ...]]:
    for task, entries in enumerate(record.trial.tasks):
        scores = [step.tasks[task] for step in record.steps[task:]]
        for entry, images, *correct in zip(entries, scores[0].images, *(s.correct for s in scores), strict=True):
            yield entry.name, task + 1, images, *[None] * task, *correct


def _drifts(record: Record) -> Iterator[tuple[Any, ...]]:
    for number, step in enumerate(record.steps, 1):
        if step.drift:
            yield number, fmean(class_accuracies(step.tasks)), *drift_summary(step.drift).values()
