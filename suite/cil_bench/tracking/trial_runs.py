"""What each MLflow run should hold, as plain data. Its identity says which run that is."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from cil_bench.base.hashing import digest
from cil_bench.evaluation.metrics import class_accuracies, summarise
from cil_bench.report.csv_tables import costs, drift_summary
from cil_bench.report.dotted_settings import shown
from cil_bench.spec.trial import Trial
from cil_bench.store.records import Candidate, Record, Row

SUMMARY = "summary-"
"""Starts the identity of a method's summary run."""

Point = tuple[str, float, int, int]
"""A metric's name, value, time in milliseconds and step."""


@dataclass(frozen=True)
class Run:
    identity: str
    name: str
    status: str
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[Point] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    attachments: Mapping[Path, str | None] = field(default_factory=dict)
    """Files on disk, and the artifact folder that each goes into."""
    parent: "Run | None" = None
    started: int | None = None
    ended: int | None = None


def row_identity(row: Row) -> str:
    return digest(row.setting, row.method, row.key)


def origin_tags(ours: bool, reconstruction: bool) -> dict[str, str]:
    """None for a method that is as its paper has it."""
    marks = ["ours"] * ours + ["reconstruction"] * reconstruction
    return {"origin": ", ".join(marks)} if marks else {}


def ranked_run(row: Row, record: Record) -> Run:
    tags = {"kind": "trial", "setting": row.setting, "method": row.method, "track": row.track, "tuning": row.tuning}
    tags |= {"current": "true"} | origin_tags(row.ours, row.reconstruction)
    run = _run(row_identity(row), f"{row.method}, seed {row.seed}", tags, record, "")
    return replace(run, params=run.params | {"setting": row.setting, "method": row.method})


def search_run(candidates: Sequence[Candidate]) -> Run:
    first = candidates[0]
    tags = {"kind": "search", "setting": first.setting, "method": first.method}
    if chosen := next((candidate for candidate in candidates if candidate.chosen), None):
        tags |= {"chosen": f"trial {chosen.trial}", "searched": _searched(chosen)}
        tags |= {"chosen_params": json.dumps(chosen.params)}
    status = "FINISHED" if chosen else "RUNNING" if any(c.status == "pending" for c in candidates) else "FAILED"
    return Run(digest(first.setting, first.method, first.key, "search"), f"{first.method}, search", status, tags)


def candidate_run(candidate: Candidate, record: Record, parent: Run) -> Run:
    tags = {"kind": "search trial", "setting": candidate.setting, "method": candidate.method}
    tags |= {"chosen": str(candidate.chosen).lower(), "outcome": candidate.status, "searched": _searched(candidate)}
    name = f"{candidate.method}, search trial {candidate.trial}"
    # The prefix keeps validation scores out of the columns that rank test results.
    run = _run(digest(parent.identity, candidate.key), name, tags, record, "validation/")
    # One that was stopped early was scored on fewer classes.
    if candidate.status == "finished" and candidate.validation_score is not None:
        run.metrics.append(("validation_score", candidate.validation_score, run.ended or 0, candidate.tasks))
    return replace(run, parent=parent, status="KILLED" if candidate.status == "stopped" else run.status)


def parameters(trial: Trial) -> dict[str, str]:
    params = trial.description(first_task_parts=True, tasks=True, head=True, parts=True)
    params |= {"head": trial.head.name, "parts": [part.name for part in trial.parts]}
    params |= {"task_sizes": [len(task) for task in trial.tasks]}
    options = {component.name: component.options for component in [trial.head, *trial.parts]}
    return dict(_flat(params, "")) | dict(_flat(options, ""))


def _searched(candidate: Candidate) -> str:
    return ", ".join(f"{key}={shown(value)}" for key, value in candidate.params.items())


def _run(identity: str, name: str, tags: dict[str, str], record: Record, prefix: str) -> Run:
    trial = record.trial
    steps = record.steps
    description = trial.description(first_task_parts=True)
    files = {"resolved-spec.yaml": yaml.safe_dump(description, sort_keys=False, allow_unicode=True)}
    tags = tags | {"key": trial.key, "error": record.failure.cause[:5000] if record.failure else ""}
    if steps:
        tags |= {
            "code_version": ", ".join(dict.fromkeys(step.code_version for step in steps)),
            "device": steps[-1].device,
        }
        tags |= {"weights": steps[0].weights} if steps[0].weights else {}
    if record.failure and record.failure.traceback:
        files["traceback.txt"] = record.failure.traceback
    return Run(
        identity,
        name,
        "FINISHED" if record.is_finished else "FAILED" if record.failure else "RUNNING",
        tags,
        parameters(trial),
        list(points(record, prefix)),
        files,
        started=int(1000 * (steps[0].finished_at - steps[0].train_seconds)) if steps else None,
        ended=int(1000 * steps[-1].finished_at) if record.is_finished else None,
    )


def points(record: Record, prefix: str) -> Iterator[Point]:
    """Times come from the record, so logging a point again changes nothing."""
    epoch = 0
    for number, step in enumerate(record.steps, 1):
        values: dict[str, float | None] = {
            "acc": fmean(class_accuracies(step.tasks)),
            "acc_task_aware": fmean(class_accuracies(step.tasks, task_aware=True)),
        }
        values |= {f"acc_of_task/{n}": fmean(class_accuracies([task])) for n, task in enumerate(step.tasks, 1)}
        values |= {f"iou_of_task/{n}": task.iou for n, task in enumerate(step.tasks, 1)}
        values |= {f"iou_chance_of_task/{n}": task.iou_chance for n, task in enumerate(step.tasks, 1)}
        if step.drift:
            values |= {f"drift/{name}": value for name, value in drift_summary(step.drift).items()}
        if number == len(record.trial.tasks):
            values |= summarise([step.tasks for step in record.steps]) | costs(record)
        time = int(1000 * step.finished_at)
        yield from ((_path(prefix + name), value, time, number) for name, value in values.items() if value is not None)
        for losses in step.losses:
            epoch += 1
            yield from ((f"loss/{_allowed(name)}", loss, time, epoch) for name, loss in losses.items())


def _flat(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield _allowed(prefix + key), value if isinstance(value, str) else json.dumps(value)


def _path(name: str) -> str:
    return "/".join(map(_allowed, filter(None, name.split("/"))))


def _allowed(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)[:200]
