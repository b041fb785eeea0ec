"""Tells a damaged cache file from a sound one. A seal lies beside the file, and may carry what is known of it."""

import json
from pathlib import Path
from typing import Any

from cil_bench.files import file_hash, write_text


def seal(file: Path, notes: dict[str, Any] | None = None) -> None:
    write_text(_seal_of(file), json.dumps({"stamp": _stamp(file), "sha256": file_hash(file), "notes": notes or {}}))


def sealed_notes(file: Path) -> dict[str, Any] | None:
    """`None` unless the file is as it was sealed. It is read only if its size or time has changed, as in a copy."""
    try:
        known = json.loads(_seal_of(file).read_bytes())
        if known["stamp"] != _stamp(file):
            if known["sha256"] != file_hash(file):
                return None
            write_text(_seal_of(file), json.dumps(known | {"stamp": _stamp(file)}))
        return known["notes"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def is_sound(file: Path) -> bool:
    return sealed_notes(file) is not None


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


def _seal_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.seal")
