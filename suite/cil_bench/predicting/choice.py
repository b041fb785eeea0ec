"""Finds the trained model that the user means. It needs no torch, so a wrong choice is refused at once."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from cil_bench.base.errors import InputError, suggestion
from cil_bench.evaluation.metrics import summarise
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Record, Row
from cil_bench.store.storage import Storage, stored_checkpoints


@dataclass(frozen=True)
class Wanted:
    """`None` leaves the choice to the command."""

    setting: str | None = None
    method: str | None = None
    seed: int | None = None
    step: int | None = None


@dataclass(frozen=True)
class Chosen:
    row: Row
    key: str
    trial: Trial
    step: int
    storage: Storage


def choose_model(folder: OutputFolder, wanted: Wanted, catalogue: Catalogue) -> Chosen:
    """By default the first seed of the method with the highest mean `final_acc`. A bound comes last."""
    records = [(row, folder.record(row.key)) for row in matching_rows(folder, wanted)]
    finished: dict[str, list[tuple[Row, Record]]] = defaultdict(list)
    for row, record in records:
        if record and record.is_finished:
            finished[row.method].append((row, record))
    if not finished:
        row, record = records[0]
        cause = row.search_failure or (record and record.failure and record.failure.cause)
        state = f"failed: {cause}" if cause else f"has not finished. See `cil-bench status {folder}`."
        raise InputError(f"there is no such model yet. {row.method}, seed {row.seed}, {state}")

    def merit(seeds: list[tuple[Row, Record]]) -> tuple[bool, float]:
        accuracies = (summarise([step.tasks for step in record.steps])["final_acc"] or 0.0 for _, record in seeds)
        return seeds[0][0].track != "bound", fmean(accuracies)

    row, record = max(finished.values(), key=merit)[0]
    chosen = chosen_step(folder, row, record, len(record.steps), catalogue)
    for component in (record.trial.head, *record.trial.parts):
        # After the number come the hashes of a plug-in's code, and of edits to its data.
        own = component.version.split("+")[1:2]
        if own and own[0] not in {plugin.code_digest for plugin in catalogue.user_plugins}:
            problem = f"the plug-in with '{component.name}' has changed since it trained {row.method}."
            raise InputError(f"{problem} Unpack {folder}/plugins.zip, and name the file in it as the plug-in.")
    return chosen


def matching_rows(folder: OutputFolder, wanted: Wanted) -> list[Row]:
    """At least one, and all of one setting."""
    rows = _matching(folder.planned_manifest().rows, "setting", wanted.setting)
    if len(settings := list(dict.fromkeys(row.setting for row in rows))) > 1:
        raise InputError(f"{folder} has several settings. Pass --setting with one of: {'; '.join(settings[:30])}.")
    return _matching(_matching(rows, "method", wanted.method), "seed", wanted.seed)


def chosen_step(folder: OutputFolder, row: Row, record: Record, step: int, catalogue: Catalogue) -> Chosen:
    for component in (record.trial.head, *record.trial.parts):
        if component.name not in catalogue.heads | catalogue.parts:
            raise InputError(f"{row.method} uses '{component.name}', which is not installed. Pass --plugin FILE.")
    assert row.key
    return Chosen(row, row.key, record.trial, step, stored_checkpoints(folder))


def _matching(rows: list[Row], field: str, typed: object) -> list[Row]:
    if typed is None:
        return rows
    exact = [row for row in rows if getattr(row, field) == typed]
    if found := exact or [row for row in rows if str(getattr(row, field)).lower() == str(typed).lower()]:
        return found
    known = {str(getattr(row, field)) for row in rows}
    raise InputError(f"--{field} {typed}: this folder has no such {field}. {suggestion(typed, known)}")
