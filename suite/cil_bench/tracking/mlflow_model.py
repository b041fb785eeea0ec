"""Adds a trained model to its trial's MLflow run."""

import json
import tempfile
from importlib.metadata import distribution, version
from importlib.util import find_spec
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Record, Row
from cil_bench.tracking.run_names import RunNames
from cil_bench.tracking.tracker import check_store, first_line, without_password
from cil_bench.tracking.trial_runs import trial_run

_ARTIFACT = "model"


def log_pyfunc(folder: OutputFolder, uri: str | None, row: Row, record: Record, data: Path, loader: str) -> str:
    """Logs a model as an artifact of its trial's run, so that it moves with the output folder, and returns its URI.

    `data` holds the saved model, and `loader` names the module with which MLflow will load it.
    """
    if not find_spec("mlflow"):
        raise InputError("MLflow is not installed. Install it to log a model.")
    if uri:
        check_store(uri)
    # This comes first, since it switches off MLflow's telemetry before importing it.
    from cil_bench.tracking.mlflow_store import MlflowStore  # noqa: I001
    from mlflow import pyfunc

    manifest = folder.manifest()
    requirements = [_own_requirement(), _pinned("torch"), _pinned("timm")]
    with folder.locked(), tempfile.TemporaryDirectory() as scratch:
        saved = f"{scratch}/{_ARTIFACT}"
        pyfunc.save_model(saved, loader_module=loader, data_path=str(data), pip_requirements=requirements)
        try:
            store = MlflowStore(uri, folder.path, manifest.name, manifest.id)
            run = store.sync(trial_run(row, record, manifest.metrics, RunNames(manifest)))
            if not run.is_deleted:
                store.upload(run, saved, _ARTIFACT)
        except Exception as error:
            # Each kind of store has exceptions of its own.
            message = without_password(f"MLflow cannot be written: {first_line(error)}")
            raise OSError(message.rstrip(".")) from None
    if run.is_deleted:
        raise InputError(f"the run of {row.method}, seed {row.seed}, was deleted in MLflow. Restore it there first.")
    return f"runs:/{run.id}/{_ARTIFACT}"


def _own_requirement() -> str:
    """Returns a requirement for cil-bench from where it was installed. An index may give its name to anybody's code."""
    origin = json.loads(distribution("cil-bench").read_text("direct_url.json") or "{}")
    if repository := origin.get("vcs_info"):
        return f"cil-bench @ {repository['vcs']}+{origin['url']}@{repository['commit_id']}"
    return f"cil-bench @ {origin['url']}" if origin else _pinned("cil-bench")


def _pinned(package: str) -> str:
    """Returns a requirement for the installed version, without a suffix such as `+cpu`, which PyPI does not have."""
    public_version = version(package).partition("+")[0]
    return f"{package}=={public_version}"
