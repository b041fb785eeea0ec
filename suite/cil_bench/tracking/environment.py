"""Keeps MLflow from contacting anyone. It reads these variables when it is imported."""

from pathlib import Path
from urllib.parse import quote

LOCAL_ONLY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"


def local_uri(folder: Path) -> str:
    return f"sqlite:///{quote((folder / DATABASE).as_posix(), safe='/:')}"
