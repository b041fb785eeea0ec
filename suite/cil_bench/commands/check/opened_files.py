"""Finds the files that a plug-in opens and its version leaves out, so that an edit of them would go unnoticed."""

import linecache
import os
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from cil_bench.base.files import cache_folder
from cil_bench.spec.user_code import belongs_to_user
from cil_bench.spec.user_plugin import UserPlugin


class OpenedFiles:
    """Holds the user's files that were read and written, each with the source files of the calls that led there."""

    def __init__(self) -> None:
        self.readers: dict[Path, set[str]] = defaultdict(set)
        self.writers: dict[Path, set[str]] = defaultdict(set)

    def faults(self, plugin: UserPlugin) -> Iterator[str]:
        name = plugin.path.name
        counted = {file.resolve() for file in plugin.hashes}
        written = _opened_by(counted, self.writers)
        for file in sorted(written & counted):
            yield f"{name} writes {file}, so every run would train again. List it in Plugin(ignored=[...])."
        for file in sorted(_opened_by(counted, self.readers) - counted - written):
            if file.is_file() and not plugin.ignores(file):
                yield f"{name} reads {file}, and an edit of that would go unnoticed. List it in Plugin(inputs=[...])."


def _opened_by(code: set[Path], callers_by_file: dict[Path, set[str]]) -> set[Path]:
    return {file for file, callers in callers_by_file.items() if any(Path(name).resolve() in code for name in callers)}


_recordings: list[OpenedFiles] = []


@contextmanager
def recording_opened_files() -> Iterator[OpenedFiles]:
    """Records the files that Python opens within the block. A library that opens one in C is not seen."""
    _add_audit_hook()
    opened = OpenedFiles()
    _recordings.append(opened)
    try:
        yield opened
    finally:
        _recordings.remove(opened)


@cache
def _add_audit_hook() -> None:
    """Adds the hook once, since Python has no way to remove one."""
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _recordings:
        return
    path, _, flags = arguments
    if isinstance(path, int):
        return
    file = Path(os.fsdecode(path)).resolve()
    is_write = bool(flags & (os.O_WRONLY | os.O_RDWR))
    if file.parent.name == "__pycache__":
        if is_write or file.suffix != ".pyc":
            return
        # An import reads the compiled file in place of the module's source.
        module_name = file.name.partition(".")[0]
        file = file.parent.parent / f"{module_name}.py"
    if not belongs_to_user(file) or file.is_relative_to(cache_folder().resolve()):
        return
    callers = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())}
    # Warnings, and importing torch, read the source lines of their callers through `linecache`.
    if linecache.__file__ not in callers:
        callers_by_file = _recordings[-1].writers if is_write else _recordings[-1].readers
        callers_by_file[file] |= callers
