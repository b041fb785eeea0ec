"""Keeps an output folder at a URI. Commands work on a copy in the cache, and exchange the files that have changed."""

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
_EXCHANGED = {
    "study.json",
    "trials",
    "outside",
    "tuned*.yaml",
    "earlier",
    "earlier.csv",
    ACTIVITY,
    *format_3_plugins.FILES,
    *DERIVED,
} - {"mlflow.db"}
# Each kind of store reports one of these for a file, and it changes when the file is written.
_VERSION_FIELDS = ("ETag", "etag", "generation", "mtime", "created")


def open_folder(place: str | Path) -> OutputFolder:
    """Opens the output folder at a path or a URI. For a URI, it first brings the local copy up to date."""
    if not is_uri(place):
        return OutputFolder(Path(place))
    try:
        folder = RemoteFolder(str(place).rstrip("/"))
        # If a run on this machine holds the copy, that is ahead of the store, and nothing is fetched.
        with suppress(FolderBusyError), folder.locked():
            folder.fetch()
    except Exception as error:
        # Each kind of store has exceptions of its own.
        raise InputError(f"cannot open {place}: {refusal(error)}") from None
    return folder


class RemoteFolder(OutputFolder):
    """Mirrors an output folder at a URI in the cache. A ledger there tells which files have changed on which side."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._files, self._root = open_files(uri)
        super().__init__(cache_folder() / "outputs" / digest(uri))
        with explaining_cache_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        self._ledger_file = self.path / ".exchanged"
        self._sending = threading.Lock()

    def __str__(self) -> str:
        return self._uri

    def fetch(self) -> None:
        """Downloads the files that have changed in the store, and deletes those that have gone from it.

        The other files are left alone, so that what an earlier run could not send is kept.
        """
        there = self._remote_versions()
        with self._ledger() as ledger:
            for name in ledger.keys() - there.keys():
                (self.path / name).unlink(missing_ok=True)
                del ledger[name]
            for name, version in there.items():
                has_changed = ledger.get(name, {}).get("there") != version
                if has_changed or not (self.path / name).exists():
                    with replacing(self.path / name) as scratch:
                        self._files.get_file(f"{self._root}/{name}", str(scratch))
                    ledger[name] = {"there": version, "here": _local_version(self.path / name)}

    def send(self) -> None:
        """Uploads the files that have changed here, and waits out an outage."""
        patiently(self._files, self._send_changes)

    @contextmanager
    def kept_current(self, is_ours: Callable[[], bool], say: Callable[[str], None]) -> Iterator[None]:
        """Sends the changes every few seconds while the block runs, and once more when it ends.

        Nothing is sent once `is_ours` is false, as a newer run has then taken over. `say` reports an outage.
        """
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
        """Uploads the files that have changed here, and deletes from the store those that have gone."""
        with self._sending, self._ledger() as ledger:
            here = self._local_versions()
            # Records go first, so that the manifest and the tables never name one that the store lacks.
            for name in sorted(here, key=lambda name: not name.startswith("trials/")):
                if ledger.get(name, {}).get("here") == here[name]:
                    continue
                try:
                    content = (self.path / name).read_bytes()
                except FileNotFoundError:
                    # The run has deleted it since it was listed.
                    continue
                target = f"{self._root}/{name}"
                make_folder(self._files, posixpath.dirname(target))
                self._files.pipe_file(target, content)
                ledger[name] = {"there": _remote_version(self._files.info(target)), "here": here[name]}
            for name in ledger.keys() - here.keys():
                target = f"{self._root}/{name}"
                if exists(self._files, target):
                    self._files.rm_file(target)
                del ledger[name]

    @contextmanager
    def _ledger(self) -> Iterator[dict[str, dict[str, str]]]:
        """Yields each file's version `here` and `there` when the two were last the same, and saves any changes."""
        before = self._ledger_file.read_text() if self._ledger_file.exists() else "{}"
        ledger = json.loads(before)
        try:
            yield ledger
        finally:
            after = json.dumps(ledger)
            if after != before:
                write_text(self._ledger_file, after)

    def _local_versions(self) -> dict[str, str]:
        """Returns the version of each exchanged file in the copy, by its path within the folder."""
        versions = {}
        for top in self.path.iterdir():
            if not _is_exchanged(top.name):
                continue
            # Hidden files within a folder are still being written.
            files = top.rglob("[!.]*") if top.is_dir() else [top]
            for file in files:
                with suppress(FileNotFoundError):
                    if file.is_file():
                        versions[file.relative_to(self.path).as_posix()] = _local_version(file)
        return versions

    def _remote_versions(self) -> dict[str, str]:
        """Returns the version of each exchanged file in the store, by its path within the folder."""
        try:
            top_entries = self._files.ls(self._root, detail=True)
        except FileNotFoundError:
            return {}
        entries: dict[str, dict[str, Any]] = {}
        for top in top_entries:
            if not _is_exchanged(posixpath.basename(top["name"])):
                continue
            if top["type"] == "file":
                entries[top["name"]] = top
            else:
                entries |= self._files.find(top["name"], detail=True)
        versions = {}
        for path, entry in entries.items():
            name = posixpath.relpath(path, self._root)
            # This leaves out any name that leads outside the exchanged folders, as one with `..` would.
            top_name, _, _ = name.partition("/")
            if _is_exchanged(top_name):
                versions[name] = _remote_version(entry)
        return versions


def _is_exchanged(name: str) -> bool:
    """Tells whether a file or folder at the top of the output folder is kept the same on both sides."""
    return any(fnmatch(name, pattern) for pattern in _EXCHANGED)


def _local_version(file: Path) -> str:
    """Returns a text that changes whenever the file is written or replaced."""
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"


def _remote_version(entry: dict[str, Any]) -> str:
    """Returns a text that changes whenever the file that fsspec describes by `entry` is written."""
    stamp = next((entry[field] for field in _VERSION_FIELDS if field in entry), "")
    return f"{entry['size']} {stamp}"
