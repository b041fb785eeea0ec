"""Edits the database of the output folder's own MLflow store directly, where MLflow has no call for a change."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cil_bench.tracking.environment import ARTIFACTS, DATABASE


def artifact_location(folder: Path) -> str:
    """Returns the URI of the artifacts of the output folder's own store."""
    return (folder / ARTIFACTS).as_uri()


def relocate_artifacts(folder: Path) -> None:
    """Points the store's artifact paths into this folder. They are absolute, and so wrong once the folder has moved."""
    new_location = artifact_location(folder)
    with _transaction(folder) as database:
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for experiment, old_location in database.execute(query, [f"%/{ARTIFACTS}"]).fetchall():
            if old_location != new_location:
                update_runs = "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) WHERE experiment_id = ?"
                database.execute(update_runs, [old_location, new_location, experiment])
                update_experiment = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
                database.execute(update_experiment, [new_location, experiment])


def move_run(folder: Path, run_id: str, started: int) -> None:
    """Gives a run another start, in milliseconds since 1970, and keeps its duration."""
    update = "UPDATE runs SET end_time = end_time - start_time + :started, start_time = :started WHERE run_uuid = :id"
    with _transaction(folder) as database:
        database.execute(update, {"started": started, "id": run_id})


@contextmanager
def _transaction(folder: Path) -> Iterator[sqlite3.Connection]:
    """Opens the database, commits the changes unless there is an error, and closes it."""
    with closing(sqlite3.connect(folder / DATABASE, timeout=20)) as database, database:
        yield database
