"""Adds a trained model to its trial's MLflow run."""

import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Record, Row
from cil_bench.tracking.environment import local_uri
from cil_bench.tracking.tracker import Tracker, _first_line, _without_password
from cil_bench.tracking.trial_runs import ranked_run

_ARTIFACT = "model"


def log_pyfunc(folder: OutputFolder, uri: str | None, row: Row, record: Record, data: Path, loader: str) -> str:
    """Returns the model's URI. It is an artifact of the run, and so moves with the output folder."""
    if not find_spec("mlflow"):
        raise InputError("MLflow is not installed. Install it to log a model.")
    # It refuses a server that cannot be reached.
    Tracker(uri, folder, print)
    # This comes first, since it switches off MLflow's telemetry before importing it.
    from cil_bench.tracking.mlflow_store import MlflowStore  # noqa: I001
    from mlflow import MlflowClient, pyfunc

    manifest = folder.manifest()
    requirements = [f"{name}=={version(name).partition('+')[0]}" for name in ("cil-bench", "torch", "timm")]
    with folder.locked(), tempfile.TemporaryDirectory() as scratch:
        saved = f"{scratch}/{_ARTIFACT}"
        pyfunc.save_model(saved, loader_module=loader, data_path=str(data), pip_requirements=requirements)
        try:
            run = MlflowStore(uri, folder.path, manifest.name, manifest.id).sync(ranked_run(row, record))
            if not run.is_deleted:
                MlflowClient(uri or local_uri(folder.path)).log_artifacts(run.id, saved, _ARTIFACT)
        except Exception as error:
            # Each kind of store has exceptions of its own.
            raise OSError(_without_password(f"MLflow cannot be written: {_first_line(error)}").rstrip(".")) from None
    if run.is_deleted:
        raise InputError(f"the run of {row.method}, seed {row.seed}, was deleted in MLflow. Restore it there first.")
    return f"runs:/{run.id}/{_ARTIFACT}"
