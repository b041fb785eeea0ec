"""Finds the trained model that the user means. It needs no torch, so a wrong choice is refused at once."""

from collections import defaultdict
from dataclasses import dataclass
from numbers import Integral
from statistics import fmean
from typing import NamedTuple

from cil_bench.base.errors import InputError, suggestion
from cil_bench.evaluation.metrics import trial_metrics
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Record, Row
from cil_bench.store.storage import Storage, stored_checkpoints


@dataclass(frozen=True)
class WantedModel:
    """What the user has said about the model to use. A field that is `None` leaves the choice to the command."""

    setting: str | None = None
    method: str | None = None
    seed: int | None = None
    after_task: int | None = None


@dataclass(frozen=True)
class ChosenModel:
    """One trial's model after `after_task` tasks. Its checkpoint is in `storage`, under the trial's `key`."""

    row: Row
    key: str
    trial: Trial
    after_task: int
    storage: Storage

    @property
    def class_names(self) -> list[str]:
        """The names of the classes that it has been taught, by label."""
        return self.trial.class_names[: self.trial.task_labels[self.after_task - 1].stop]


class RecordedRow(NamedTuple):
    """A row of the manifest, with the record of its trial."""

    row: Row
    record: Record


def choose_model(folder: OutputFolder, wanted: WantedModel, catalogue: Catalogue) -> ChosenModel:
    """Returns a finished model. By default it is the first seed of the method with the highest mean `final_acc`."""
    rows = matching_rows(folder, wanted, catalogue)
    seeds_by_method: dict[str, list[RecordedRow]] = defaultdict(list)
    for row, record in recorded_rows(folder, rows):
        if record.is_finished:
            seeds_by_method[row.method].append(RecordedRow(row, record))
    if not seeds_by_method:
        first = rows[0]
        reason = _why_unfinished(folder, first)
        raise InputError(f"there is no such model yet. {first.method}, seed {first.seed}, {reason}")

    best_seeds = max(seeds_by_method.values(), key=_merit)
    return model_after_task(folder, best_seeds[0], wanted.after_task, catalogue)


def matching_rows(folder: OutputFolder, wanted: WantedModel, catalogue: Catalogue) -> list[Row]:
    """Returns the manifest's rows that match `wanted`. There is at least one, and all are of one setting."""
    # An older folder's records name their plug-ins by old versions, which must be known before any record is read.
    folder.plugin_versions.recognise(catalogue.user_plugins)
    rows = _rows_with(folder.planned_manifest().rows, "setting", wanted.setting)
    settings = list(dict.fromkeys(row.setting for row in rows))
    if len(settings) > 1:
        raise InputError(f"{folder} has several settings. Pass --setting with one of: {'; '.join(settings[:30])}.")
    rows = _rows_with(rows, "method", wanted.method)
    rows = _rows_with(rows, "seed", wanted.seed)
    if all(row.trained_outside for row in rows):
        raise InputError(f"{rows[0].method} was trained outside cil-bench, so the folder has no model of it.")
    return [row for row in rows if not row.trained_outside]


def recorded_rows(folder: OutputFolder, rows: list[Row]) -> list[RecordedRow]:
    """Returns those of `rows` whose trial has a record, each with that record."""
    recorded = []
    for row in rows:
        if record := folder.record(row.key):
            recorded.append(RecordedRow(row, record))
    return recorded


def model_after_task(
    folder: OutputFolder, recorded: RecordedRow, after_task: int | None, catalogue: Catalogue
) -> ChosenModel:
    """Returns the row's model after so many tasks, or its latest. A missing or edited head or part is refused."""
    row, record = recorded
    tasks = len(record.steps)
    after_task = tasks if after_task is None else after_task
    if isinstance(after_task, bool) or not isinstance(after_task, Integral) or not 1 <= after_task <= tasks:
        raise InputError(f"there is no model after task {after_task!r}: {row.method} has tasks 1 to {tasks}.")
    for component in (record.trial.head, *record.trial.parts):
        if component.name not in catalogue.heads | catalogue.parts:
            fix = "Pass --plugin FILE, or plugins=[FILE] in Python."
            raise InputError(f"{row.method} uses '{component.name}', which is not installed. {fix}")
    assert row.key
    chosen = ChosenModel(row, row.key, record.trial, int(after_task), stored_checkpoints(folder))
    _refuse_edited_plugins(folder, chosen, catalogue)
    return chosen


def _merit(seeds: list[RecordedRow]) -> tuple[bool, float]:
    """Ranks one method's seeds by their mean final accuracy. A bound, such as `joint`, ranks below every method."""
    accuracies = []
    for _, record in seeds:
        metrics = trial_metrics(record.trial, record.steps)
        accuracies.append(metrics["final_acc"] or 0.0)
    is_bound = seeds[0].row.track == "bound"
    return not is_bound, fmean(accuracies)


def _why_unfinished(folder: OutputFolder, row: Row) -> str:
    if row.search_failure:
        return f"failed: {row.search_failure}"
    record = folder.record(row.key)
    if record and record.failure:
        return f"failed: {record.failure.cause}"
    return f"has not finished. See `cil-bench status {folder}`."


def _refuse_edited_plugins(folder: OutputFolder, chosen: ChosenModel, catalogue: Catalogue) -> None:
    """Refuses a model whose plug-in is no longer the code that trained it, since it might predict otherwise."""
    for component in (chosen.trial.head, *chosen.trial.parts):
        # A plug-in's part has the version `number+code+data`, with the hashes of the plug-in's code and of its data.
        _number, *hashes = component.version.split("+")
        if hashes and hashes[0] not in {plugin.code_digest for plugin in catalogue.user_plugins}:
            problem = f"the plug-in with '{component.name}' has changed since it trained {chosen.row.method}."
            raise InputError(f"{problem} Unpack {folder}/plugins.zip, and name the file in it as the plug-in.")


def _rows_with(rows: list[Row], field: str, typed: object) -> list[Row]:
    """Returns the rows whose `field` is what the user typed. Case is ignored if no row matches exactly."""
    if typed is None:
        return rows
    found = [row for row in rows if getattr(row, field) == typed]
    if not found:
        found = [row for row in rows if str(getattr(row, field)).lower() == str(typed).lower()]
    if not found:
        known = {str(getattr(row, field)) for row in rows}
        raise InputError(f"--{field} {typed}: this folder has no such {field}. {suggestion(typed, known)}")
    return found
