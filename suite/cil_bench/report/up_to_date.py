"""Tells whether everything that a run derives from its records is still as the last run left it."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import cil_leaderboard
from cil_bench.base.files import file_hash, write_text
from cil_bench.base.hashing import digest
from cil_bench.plan.settings import Plan
from cil_bench.store.folder import OutputFolder
from cil_bench.worker.code_version import code_version

# Every run rewrites these, and nothing is derived from them.
_IGNORED = {"checkpoints", "resolved-spec.yaml", "plugins.zip"}


class Freshness:
    def __init__(self, folder: OutputFolder, plan: Plan, tracking_uri: str | None) -> None:
        self._folder = folder.path
        self._stamp = folder.path / ".published"
        fills_own_store = tracking_uri is None
        versions = code_version(), _leaderboard_version()
        self._request = versions, str(folder.path), repr(plan.document.values), plan.spec.name, fills_own_store

    def holds(self) -> bool:
        with suppress(FileNotFoundError):
            return self._stamp.read_bytes() == self._state().encode()
        return False

    def stamp(self) -> None:
        write_text(self._stamp, self._state())

    def _state(self) -> str:
        tops = [path for path in self._folder.glob("[!.]*") if path.name not in _IGNORED]
        files = sorted(file for top in tops for file in (top.rglob("*") if top.is_dir() else [top]) if file.is_file())
        return digest(self._request, [(str(file), (at := file.stat()).st_size, at.st_mtime_ns) for file in files])


@cache
def _leaderboard_version() -> str:
    """Of its code and templates. They train nothing, so `code_version` leaves them out."""
    package = Path(cil_leaderboard.__file__).parent
    files = sorted(file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return digest([file_hash(file) for file in files])
