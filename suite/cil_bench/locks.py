"""Locks between processes. The system frees a `flock` when its process is killed; a marker file stays."""

import socket
import sys
import tempfile
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock

from cil_bench.files import explaining_cache_errors


@cache
def has_flock(folder: Path) -> bool:
    """Some cluster file systems are mounted without it."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def exclusive_lock(path: Path) -> BaseFileLock:
    return FileLock(path) if has_flock(path.parent) else SoftFileLock(path)


def cache_lock(path: Path) -> BaseFileLock:
    """It only spares double work, so a marker binds one host, which can tell whether its process still lives."""
    # Only a writer takes the lock, so a folder that takes no new file is refused here.
    with explaining_cache_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    return FileLock(path) if has_flock(path.parent) else SoftFileLock(f"{path}.{socket.gethostname()}")
