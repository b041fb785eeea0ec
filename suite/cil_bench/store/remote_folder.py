"""An output folder at a URI. Commands work on a copy in the cache, and exchange the files that have changed."""

import json
import posixpath
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder, explaining_cache_errors, replacing, write_text
from cil_bench.base.hashing import digest
from cil_bench.store.activity import ACTIVITY
from cil_bench.store.file_systems import exists, is_uri, make_folder, open_files, patiently, refusal
from cil_bench.store.folder import DERIVED, FolderBusyError, OutputFolder
from cil_bench.store.migrations import format_3_plugins

SEND_EVERY_SECONDS = 5.0
# Checkpoints are written straight to the store, and MLflow's database is rebuilt from the records.
_EXCHANGED = {"study.json", "trials", *format_3_plugins.FILES, "tuned*.yaml", "earlier", "earlier.csv", *DERIVED}
_EXCHANGED = _EXCHANGED - {"mlflow.db"} | {ACTIVITY}
_VERSIONS = ("ETag", "etag", "generation", "mtime", "created")


def open_folder(place: str | Path) -> OutputFolder:
    if not is_uri(place):
        return OutputFolder(Path(place))
    try:
        folder = RemoteFolder(str(place).rstrip("/"))
        # A run on this machine keeps the copy ahead of the store.
        with suppress(FolderBusyError), folder.locked():
            folder.fetch()
    except Exception as error:
        # Each kind of store has exceptions of its own.
        raise InputError(f"cannot open {place}: {refusal(error)}") from None
    return folder


class RemoteFolder(OutputFolder):
    def __init__(self, uri: str) -> None:
        self._uri = uri
        (self._files, self._root) = open_files(uri)
        super().__init__(cache_folder() / "outputs" / digest(uri))
        with explaining_cache_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        self._ledger_file = self.path / ".exchanged"
        self._sending = threading.Lock()

    def __str__(self) -> str:
        return self._uri

    def fetch(self) -> None:
        """The store wins where it has changed. Elsewhere, what an earlier run could not send is kept."""
        there = self._remote_versions()
        with self._ledger() as ledger:
            for name in ledger.keys() - there.keys():
                (self.path / name).unlink(missing_ok=True)
                del ledger[name]
            for name, version in there.items():
                if ledger.get(name, {}).get("there") != version or not (self.path / name).exists():
                    with replacing(self.path / name) as scratch:
                        self._files.get_file(f"{self._root}/{name}", str(scratch))
                    ledger[name] = {"there": version, "here": _local_version(self.path / name)}

    def send(self) -> None:
        patiently(self._files, self._send_changes)

    @contextmanager
    def kept_current(self, is_ours: Callable[[], bool], say: Callable[[str], None]) -> Iterator[None]:
        stop = threading.Event()

        def send_if_ours() -> None:
            if not is_ours():
                raise PermissionError(f"a newer run has taken over {self}")
            self._send_changes()

        def keep_sending() -> None:
            was_failing = False
            while not stop.wait(SEND_EVERY_SECONDS):
                try:
                    send_if_ours()
                    was_failing = False
                except Exception as error:
                    if not was_failing:
                        say(f"{self} cannot be written, and will catch up: {error}")
                    was_failing = True

        threading.Thread(target=keep_sending, daemon=True).start()
        try:
            yield
        except BaseException:
            stop.set()
            try:
                send_if_ours()
            except Exception:
                say(f"{self} lacks some results. They are safe in {self.path}; the same command sends them.")
            raise
        stop.set()
        patiently(self._files, send_if_ours)

    def _send_changes(self) -> None:
        with self._sending, self._ledger() as ledger:
            here = self._local_versions()
            # Records first, so that the manifest and the tables never name one that the store lacks.
            for name in sorted(here, key=lambda name: not name.startswith("trials/")):
                if ledger.get(name, {}).get("here") != here[name]:
                    try:
                        target = f"{self._root}/{name}"
                        content = (self.path / name).read_bytes()
                    except FileNotFoundError:
                        continue
                    make_folder(self._files, posixpath.dirname(target))
                    self._files.pipe_file(target, content)
                    ledger[name] = {"there": _remote_version(self._files.info(target)), "here": here[name]}
            for name in ledger.keys() - here.keys():
                if exists(self._files, f"{self._root}/{name}"):
                    self._files.rm_file(f"{self._root}/{name}")
                del ledger[name]

    @contextmanager
    def _ledger(self) -> Iterator[dict[str, dict[str, str]]]:
        """Each file's version on both sides when they were last the same."""
        before = self._ledger_file.read_text() if self._ledger_file.exists() else "{}"
        ledger = json.loads(before)
        try:
            yield ledger
        finally:
            if (after := json.dumps(ledger)) != before:
                write_text(self._ledger_file, after)

    def _local_versions(self) -> dict[str, str]:
        versions = {}
        for top in filter(lambda path: _is_exchanged(path.name), self.path.iterdir()):
            for file in top.rglob("[!.]*") if top.is_dir() else [top]:
                with suppress(FileNotFoundError):
                    if file.is_file():
                        versions[file.relative_to(self.path).as_posix()] = _local_version(file)
        return versions

    def _remote_versions(self) -> dict[str, str]:
        try:
            entries = self._files.ls(self._root, detail=True)
        except FileNotFoundError:
            return {}
        found: dict[str, dict[str, Any]] = {}
        for entry in filter(lambda entry: _is_exchanged(posixpath.basename(entry["name"])), entries):
            is_file = entry["type"] == "file"
            found |= {entry["name"]: entry} if is_file else self._files.find(entry["name"], detail=True)
        versions = {posixpath.relpath(path, self._root): _remote_version(entry) for path, entry in found.items()}
        return {name: version for name, version in versions.items() if _is_exchanged(name.partition("/")[0])}


def _is_exchanged(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in _EXCHANGED)


def _local_version(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"


def _remote_version(entry: dict[str, Any]) -> str:
    return f"{entry['size']} {next((entry[key] for key in _VERSIONS if key in entry), '')}"
