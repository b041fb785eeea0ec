"""Notes the files that the user's code opens, through Python's audit events."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from cil_bench.base.files import cache_folder, file_hash
from cil_bench.spec.user_code import is_users

Reads = dict[Path, str | None]
"""Each file's hash when it was first read. `None` if the code writes it too, and so it is no input."""

_by_code: dict[Path, Reads] = defaultdict(dict)
_watched: list[frozenset[Path]] = []


@contextmanager
def watching(code: Iterable[Path]) -> Iterator[None]:
    _watched.append(files := frozenset(code))
    if files:
        _listen()
    try:
        yield
    finally:
        _watched.remove(files)


def opened_by(code: Iterable[Path]) -> Reads:
    """Since its import, because a module may keep what it has read for later trials."""
    opened = [entry for file in code for entry in _by_code.get(file, {}).items()]
    return dict(opened) | {file: None for file, content in opened if content is None}


def forget(code: Iterable[Path]) -> None:
    for file in code:
        _by_code.pop(file, None)


def forget_compiled(file: Path) -> None:
    """Python would trust it after an edit that kept the source's size and came within a second."""
    with suppress(OSError):
        file.unlink()


def hash_now(file: Path) -> str:
    """Empty if it cannot be read."""
    with suppress(OSError):
        return file_hash(file)
    return ""


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watched or isinstance(arguments[0], int) or not (code := _opener(sys._getframe(1))):
        return
    file = Path(os.fsdecode(arguments[0])).resolve()
    writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if file.parent.name == "__pycache__":
        if writes or file.suffix != ".pyc":
            return
        compiled = file
        file = Path(source_from_cache(file))
        if is_users(file):
            forget_compiled(compiled)
    if not is_users(file) or file.is_relative_to(cache_folder().resolve()):
        return
    if writes:
        _by_code[code][file] = None
    elif file not in _by_code[code] and file.is_file():
        # Entered first, as hashing opens it again.
        _by_code[code][file] = ""
        _by_code[code][file] = hash_now(file)


def _opener(frame: FrameType | None) -> Path | None:
    while frame and not any(_resolved(frame.f_code.co_filename) in files for files in _watched):
        frame = frame.f_back
    return _resolved(frame.f_code.co_filename) if frame else None


@cache
def _resolved(name: str) -> Path:
    return Path(name).resolve()
