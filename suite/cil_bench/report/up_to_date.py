"""Tells whether everything that a run derives from its records is still as the last run left it."""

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


class UpToDateStamp:
    """Keeps a file with a digest of the spec, the code, and the size and time of every file in the output folder.

    A complete run writes it last. If it still holds at the next run, there is nothing to write again.
    """

    def __init__(self, folder: OutputFolder, plan: Plan, tracking_uri: str | None) -> None:
        self._folder = folder.path
        self._file = folder.path / ".published"
        self._request = {
            "code": code_version(),
            "leaderboard": _leaderboard_version(),
            "folder": str(folder.path),
            "spec": repr(plan.document.values),
            "name": plan.spec.name,
            "fills_own_mlflow_store": tracking_uri is None,
        }

    def holds(self) -> bool:
        """Says whether nothing has changed since the stamp was written."""
        try:
            return self._file.read_bytes() == self._digest().encode()
        except FileNotFoundError:
            return False

    def write(self) -> None:
        write_text(self._file, self._digest())

    def _digest(self) -> str:
        described = []
        for file in self._watched_files():
            status = file.stat()
            described.append((str(file), status.st_size, status.st_mtime_ns))
        return digest(self._request, described)

    def _watched_files(self) -> list[Path]:
        paths = []
        for entry in self._folder.glob("[!.]*"):
            if entry.name not in _IGNORED:
                paths += list(entry.rglob("*")) if entry.is_dir() else [entry]
        return sorted(path for path in paths if path.is_file())


@cache
def _leaderboard_version() -> str:
    """Returns a digest of the leaderboard's code and templates, which `code_version` leaves out."""
    package = Path(cil_leaderboard.__file__).parent
    files = sorted(file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return digest([file_hash(file) for file in files])
