"""Changes to the output folder's own store for which MLflow has no call."""

import sqlite3
from contextlib import closing
from pathlib import Path

from cil_bench.tracking.environment import ARTIFACTS, DATABASE


def artifact_location(folder: Path) -> str:
    return (folder / ARTIFACTS).as_uri()


def relocate_artifacts(folder: Path) -> None:
    """MLflow stores absolute artifact paths, which are wrong once the folder has moved."""
    here = artifact_location(folder)
    with closing(sqlite3.connect(folder / DATABASE, timeout=20)) as database, database:
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for experiment, there in database.execute(query, [f"%/{ARTIFACTS}"]).fetchall():
            if there != here:
                update = "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) WHERE experiment_id = ?"
                database.execute(update, [there, here, experiment])
                update = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
                database.execute(update, [here, experiment])


def move_run(folder: Path, run_id: str, started: int) -> None:
    """It keeps its duration."""
    with closing(sqlite3.connect(folder / DATABASE, timeout=20)) as database, database:
        update = (
            "UPDATE runs SET end_time = end_time - start_time + :started, start_time = :started WHERE run_uuid = :id"
        )
        database.execute(update, {"started": started, "id": run_id})
