"""Keeps Ray from contacting anyone. Ray reads these variables on import, so this module does not import it."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cil_bench.base.errors import InputError

_REAL_HOME = "CIL_BENCH_REAL_HOME"
# Ray adds about 70 characters to this folder's name, and a socket's path can have 107.
_MAX_TEMP_ROOT = 20


def prepare_ray_environment(address: str | None) -> None:
    """Sets Ray's environment variables. `address` is the cluster to join, or `None` for a private Ray."""
    if sys.platform == "win32":
        # There, Ray does not read the home folder with which `private_home` stops it.
        problem = "on Windows, Ray cannot be kept from contacting cloud metadata addresses."
        raise InputError(f"{problem} Pass --executor inline, or run under WSL.")
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="disabled",
        # Tune imports MLflow, whether or not the study is tracked.
        MLFLOW_DISABLE_TELEMETRY="true",
        # Tune starts workers of its own, so these would only take the cores from them.
        RAY_enable_worker_prestart="0",
        RAY_prestart_worker_first_driver="0",
        RAY_CHDIR_TO_TRIAL_DIR="0",
        # Under `uv run`, Ray would upload the working folder, and fail in a subfolder of the project.
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
        # Tune would start one trial at a time. The dispatcher limits how many wait.
        TUNE_MAX_PENDING_TRIALS_PG="100000",
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        # Tune's own handler would return from Ctrl-C as if the study had finished.
        TUNE_DISABLE_SIGINT_HANDLER="1",
        TUNE_DISABLE_STRICT_METRIC_CHECKING="1",
        # The records and our checkpoints resume a study; Tune's snapshots are never read.
        TUNE_GLOBAL_CHECKPOINT_S="1000000",
    )
    # Otherwise Ray finds its own address by opening a socket towards a public one.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Ray's workers would run at nice 15, and starve beside any other work on the machine.
    os.environ.setdefault("RAY_worker_niceness", "0")
    if address is None:
        os.environ["RAY_AUTH_MODE"] = "token"
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    elif os.environ.get("RAY_AUTH_TOKEN"):
        os.environ.setdefault("RAY_AUTH_MODE", "token")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Makes a temporary folder for Ray, with a path that is short enough for its sockets."""
    root = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    if len(root) > _MAX_TEMP_ROOT:
        root = "/tmp"
    folder = Path(tempfile.mkdtemp(prefix="cil", dir=root))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def private_home(folder: Path) -> Iterator[None]:
    """Points `HOME` at `folder` while Ray starts.

    Ray contacts cloud metadata addresses unless its home holds a cluster configuration, so an empty one is put there.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update({_REAL_HOME: str(Path.home()), "HOME": str(folder)})
    try:
        yield
    finally:
        restore_home()


def restore_home() -> None:
    """Undoes `private_home`. Workers call this too, since caches and storage credentials are in the real home."""
    if real := os.environ.pop(_REAL_HOME, None):
        os.environ["HOME"] = real


def usable_cores() -> int | None:
    """Returns how many cores a scheduler has given this process, or `None` if it has all and Ray can count them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return cores if cores != os.cpu_count() else None
