"""Finds the trial and step that the user means. It needs no torch, so a wrong choice is refused at once."""

from dataclasses import dataclass
from pathlib import Path

from cil_bench.errors import InputError, suggestion
from cil_bench.plugin import PROTOTYPES
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.records import Row
from cil_bench.store.remote_folder import open_folder
from cil_bench.store.storage import Storage


@dataclass(frozen=True)
class Wanted:
    """`None` means the only setting, the first method with prototypes, its first seed, and its latest step."""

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


def choose(path: str | Path, wanted: Wanted, catalogue: Catalogue) -> Chosen:
    folder = open_folder(path)
    manifest = folder.planned_manifest()
    rows = _matching(manifest.rows, "setting", wanted.setting)
    if len(settings := list(dict.fromkeys(row.setting for row in rows))) > 1:
        raise InputError(f"{folder} has several settings. Pass --setting with one of: {'; '.join(settings[:30])}.")
    rows = _matching(_matching(rows, "method", wanted.method), "seed", wanted.seed)
    trained = [(row, record) for row in rows if (record := folder.record(row.key)) and record.steps]
    if not trained:
        raise InputError(f"{wanted.method or 'No method'} has {'not ' * bool(wanted.method)}finished a task yet.")

    def may_explain(trial: Trial) -> bool:
        return trial.head.name not in catalogue.heads or PROTOTYPES in catalogue.heads[trial.head.name].provides

    row, record = next((pair for pair in trained if may_explain(pair[1].trial)), trained[0])
    if not may_explain(record.trial):
        subject = f"{row.method} has a {record.trial.head.name} head" if wanted.method else "these methods have heads"
        raise InputError(f"{subject} without prototypes, so there is nothing to show. Use `head: protopnet`.")
    for component in (record.trial.head, *record.trial.parts):
        if component.name not in catalogue.heads | catalogue.parts:
            raise InputError(f"{row.method} uses '{component.name}', which is not installed. Pass --plugin FILE.")
    step = wanted.step or len(record.steps)
    if step > len(record.steps):
        raise InputError(f"--step {step}: {row.method} has {len(record.steps)} finished steps, counted from 1.")
    assert row.key
    return Chosen(row, row.key, record.trial, step, _storage(manifest.storage or folder.checkpoints))


def _matching(rows: list[Row], field: str, typed: object) -> list[Row]:
    if typed is None:
        return rows
    exact = [row for row in rows if getattr(row, field) == typed]
    if found := exact or [row for row in rows if str(getattr(row, field)).lower() == str(typed).lower()]:
        return found
    known = {str(getattr(row, field)) for row in rows}
    raise InputError(f"--{field} {typed}: this folder has no such {field}. {suggestion(typed, known)}")


def _storage(location: str) -> Storage:
    try:
        # Reading needs no lease.
        return Storage(location, lease="")
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open the checkpoints at {location}: {error}") from None
