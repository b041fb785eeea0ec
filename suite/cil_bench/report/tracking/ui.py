"""Serves an output folder's MLflow store on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from cil_bench.errors import InputError
from cil_bench.report.tracking.environment import LOCAL_ONLY, local_uri
from cil_bench.report.tracking.export import export_study
from cil_bench.store.folder import FolderBusyError
from cil_bench.store.remote_folder import open_folder

HOST = "127.0.0.1"
_USUAL_PORT = 5000
_COLUMNS = [f"metrics.`{name}`" for name in ("final_acc", "final_acc_ci95", "avg_inc_acc", "forgetting", "iou")]
_COLUMNS += [f"tags.`{name}`" for name in ("rank", "track", "setting", "origin")]
# Without workflowType, a fresh browser opens MLflow's GenAI view, which hides the runs.
_QUERY = "workflowType=machine_learning&viewStateShareKey=ranking"


def serve_ui(path: str | Path, port: int | None, announce: Callable[[str], None], say: Callable[[str], None]) -> None:
    """Runs until it is interrupted."""
    folder = open_folder(path)
    manifest = folder.planned_manifest()
    port = _free_port(port)
    # A run that is under way fills the store itself.
    with suppress(FolderBusyError):
        export_study(folder, None, say)
    from cil_bench.report.tracking.mlflow_store import MlflowStore

    store = MlflowStore(None, folder.path, manifest.name, manifest.id)
    store.save_view("ranking", {"selectedColumns": _COLUMNS})
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", local_uri(folder.path)]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
        # The server calls the Docker daemon if it finds `docker` on its PATH.
        environment = os.environ | LOCAL_ONLY | {"PATH": empty}
        server = subprocess.Popen(command, env=environment, cwd=empty, stdout=log, stderr=log, start_new_session=True)
        try:
            while server.poll() is None and not _is_up(port):
                time.sleep(0.2)
            if server.poll() is None:
                announce(f"http://{HOST}:{port}/#/experiments/{store.experiment_id}/runs?{_QUERY}")
                server.wait()
            log.seek(0)
            raise InputError(f"the MLflow server stopped: {log.read().strip()[-500:]}")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def _free_port(asked: int | None) -> int:
    for port in [_USUAL_PORT, 0] if asked is None else [asked]:
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"port {asked} is in use or not allowed. Choose another --port.")


def _is_up(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=2)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
