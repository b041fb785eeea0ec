"""Locks between processes.

They use `flock` where the file system has it, because the system frees that when its process is killed. Elsewhere they
use a marker file, which a killed process leaves behind.
"""

import socket
import sys
import tempfile
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock

from cil_bench.base.files import explaining_cache_errors


@cache
def has_flock(folder: Path) -> bool:
    """Tells whether `flock` works in `folder`. Some cluster file systems are mounted without it."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def exclusive_lock(path: Path) -> BaseFileLock:
    """Returns a lock that only one process on any host can hold."""
    return FileLock(path) if has_flock(path.parent) else SoftFileLock(path)


def cache_lock(path: Path) -> BaseFileLock:
    """Returns a lock that keeps two processes from making the same cache entry at once."""
    # Only a writer takes the lock, so a folder that takes no new file is refused here.
    with explaining_cache_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    if has_flock(path.parent):
        return FileLock(path)
    # This lock only spares double work, so each host may have its own marker. A host can tell whether the process
    # that left its marker still lives.
    return SoftFileLock(f"{path}.{socket.gethostname()}")
