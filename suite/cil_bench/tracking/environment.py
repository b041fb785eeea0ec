"""Says where an output folder keeps its own MLflow store, and how MLflow is kept from contacting anyone."""

from pathlib import Path
from urllib.parse import quote

# These environment variables must be set before MLflow is imported.
LOCAL_ONLY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"


def local_uri(folder: Path) -> str:
    """Returns the tracking URI of the output folder's own store."""
    return f"sqlite:///{quote((folder / DATABASE).as_posix(), safe='/:')}"
