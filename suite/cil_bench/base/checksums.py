"""Tells a damaged cache file from a sound one. A seal lies beside the file, and may carry what is known of it."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from cil_bench.base.files import file_hash, write_if_possible, write_text


def write_checksum(file: Path, notes: dict[str, Any] | None = None) -> None:
    """A seal that already says so is left alone, as the cache may be read-only."""
    notes = notes or {}
    if checksum_notes(file) != notes:
        write_text(_seal_of(file), json.dumps({"stamp": _stamp(file), "sha256": file_hash(file), "notes": notes}))


def checksum_notes(file: Path) -> dict[str, Any] | None:
    """`None` unless the file is as it was sealed. It is read only if its size or times have changed, as in a copy."""
    try:
        known = json.loads(_seal_of(file).read_bytes())
        stamp = _stamp(file)
        if tuple(known["stamp"]) != stamp:
            if known["sha256"] != _hash_once(file, stamp):
                return None
            write_if_possible(_seal_of(file), json.dumps(known | {"stamp": stamp}).encode())
        return known["notes"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def matches_checksum(file: Path) -> bool:
    return checksum_notes(file) is not None


def _stamp(file: Path) -> tuple[int, ...]:
    """A copy can keep the time of modification, but not that of change."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _hash_once(file: Path, stamp: tuple[int, ...]) -> str:
    """A read-only cache cannot take the new stamp, so each process remembers what it has read."""
    return file_hash(file)


def _seal_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.seal")
