"""Tells a damaged cache file from a sound one.

The checksum of `x.npy` lies beside it in `x.npy.seal`. That file can also carry notes about the content, which are
then trusted only as long as the checksum matches.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from cil_bench.base.files import file_hash, write_if_possible, write_text


def write_checksum(file: Path, notes: dict[str, Any] | None = None) -> None:
    """Stores the checksum of `file` beside it, together with `notes`."""
    notes = notes or {}
    # The cache may be read-only, so a checksum that is already right is not written again.
    if checksum_notes(file) == notes:
        return
    stored = {"stamp": _stamp(file), "sha256": file_hash(file), "notes": notes}
    write_text(_checksum_file(file), json.dumps(stored))


def checksum_notes(file: Path) -> dict[str, Any] | None:
    """Returns the notes that were stored with the checksum of `file`, or `None` if it has none or fails it.

    Hashing is slow, so the file is read only if its size or times have changed, as they do in a copy.
    """
    try:
        stored = json.loads(_checksum_file(file).read_bytes())
        stamp = _stamp(file)
        if tuple(stored["stamp"]) != stamp:
            if stored["sha256"] != _hash_once(file, stamp):
                return None
            restamped = stored | {"stamp": stamp}
            write_if_possible(_checksum_file(file), json.dumps(restamped).encode())
        return stored["notes"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def matches_checksum(file: Path) -> bool:
    """Tells whether `file` exists, has a checksum, and is unchanged since that was written."""
    return checksum_notes(file) is not None


def _stamp(file: Path) -> tuple[int, ...]:
    """Returns the file's size and times, which change whenever it is written."""
    status = file.stat()
    # A copy can keep the time of modification (mtime), but not the time of change (ctime).
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _hash_once(file: Path, stamp: tuple[int, ...]) -> str:
    """Hashes a file once for each `stamp`. A read-only cache cannot store the new stamp, so the process remembers."""
    return file_hash(file)


def _checksum_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.seal")
