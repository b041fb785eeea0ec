"""Serves an output folder's MLflow store on loopback."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.base.wording import counted
from cil_bench.store.folder import FolderBusyError
from cil_bench.store.remote_folder import open_folder
from cil_bench.tracking.export import export_study, stored_ranking_metric
from cil_bench.tracking.opening_view import opening_path, view_script
from cil_bench.tracking.table_columns import ranking_view
from cil_leaderboard import RANKED_BY

HOST = "127.0.0.1"
_USUAL_PORT = 5000
_ANY_FREE_PORT = 0


def serve_ui(path: str | Path, port: int | None, announce: Callable[[str], None], say: Callable[[str], None]) -> None:
    """Brings the folder's own store up to date, calls `announce` with its link, and serves it until an interruption.

    The server is this very process, so it cannot outlive the command.
    """
    folder = open_folder(path)
    manifest = folder.planned_manifest()
    with _listener(port) as listener:
        trials = counted(len(manifest.rows) + len(manifest.candidates), "trial")
        say(f"Bringing MLflow up to date with {trials}. The first time, that can take a minute.")
        try:
            export_study(folder, None, say)
        except FolderBusyError:
            say("A run is under way. If it uses this folder's store, its trials show now, and the ranking at its end.")
        # These are slow to import, so a wrong folder or port is refused first.
        import uvicorn

        from cil_bench.tracking.mlflow_store import MlflowStore, web_application

        experiment = MlflowStore(None, folder.path, manifest.name, manifest.id).experiment_id
        view = ranking_view(manifest, stored_ranking_metric(folder) or RANKED_BY)
        # The server calls the Docker daemon if it finds `docker` on its PATH.
        os.environ["PATH"] = os.devnull
        application = web_application(folder.path, view_script(experiment, view))
        server = uvicorn.Server(uvicorn.Config(application, log_level="critical", timeout_graceful_shutdown=2))
        _, actual_port = listener.getsockname()
        announce(f"http://{HOST}:{actual_port}/{opening_path(experiment)}")
        server.run([listener])


def _listener(asked: int | None) -> socket.socket:
    """Returns a socket on the port that was asked for. By default that is the usual port, or else any free one."""
    ports = [_USUAL_PORT, _ANY_FREE_PORT] if asked is None else [asked]
    for port in ports:
        with suppress(OSError):
            return socket.create_server((HOST, port))
    raise InputError(f"port {asked} is in use or not allowed. Choose another --port.")
