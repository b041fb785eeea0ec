"""MLflow stores absolute artifact paths, so they are corrected when the output folder has moved."""

import sqlite3
from contextlib import closing
from pathlib import Path

from cil_bench.report.tracking.environment import ARTIFACTS, DATABASE


def artifact_location(folder: Path) -> str:
    return (folder / ARTIFACTS).as_uri()


def relocate_artifacts(folder: Path) -> None:
    here = artifact_location(folder)
    with closing(sqlite3.connect(folder / DATABASE, timeout=20)) as database, database:
        query = "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for experiment, there in database.execute(query, [f"%/{ARTIFACTS}"]).fetchall():
            if there != here:
                update = "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) WHERE experiment_id = ?"
                database.execute(update, [there, here, experiment])
                update = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
                database.execute(update, [here, experiment])
