"""Stores checkpoints in a folder or at a URI, where only the newest run of a study can write."""

import os
import posixpath
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from fsspec.implementations.local import LocalFileSystem

from cil_bench.base.checksums import matches_checksum, write_checksum
from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder, replacing
from cil_bench.base.locks import cache_lock
from cil_bench.store.file_systems import exists, make_folder, open_files, patiently
from cil_bench.store.folder import OutputFolder


class SupersededError(PermissionError):
    """Says that this worker belongs to a run that has ended."""


class Storage:
    """Reads and writes files by their names within `location`, and waits out a bucket's outages.

    A file is written inside the run's lease folder, then moved into place. A new run deletes the older lease folders,
    so a worker that outlives its driver has nothing left to move.
    """

    def __init__(self, location: str, lease: str) -> None:
        self.location = location
        self.lease = lease
        self._files, self._root = open_files(location)
        self._patiently = partial(patiently, self._files)
        self._lease_folder = self._path(f"leases/{lease}")

    @classmethod
    def take_over(cls, location: str) -> "Storage":
        """Ends all older leases and takes a new one. It never waits: a store that fails now is likely mistyped."""
        storage = cls(location, uuid.uuid4().hex)
        for older in storage._list("leases"):
            storage._end_lease(older)
        make_folder(storage._files, storage._lease_folder)
        storage._files.pipe_file(f"{storage._lease_folder}/held", b"held")
        return storage

    def release(self) -> None:
        """Ends this run's lease."""
        # If the store is away, the next run ends this lease.
        with suppress(Exception):
            self._end_lease(self.lease)

    def is_held(self) -> bool:
        """Says whether this run still has its lease."""
        return exists(self._files, f"{self._lease_folder}/held")

    def check_lease(self) -> None:
        """Raises `SupersededError` if this run has lost its lease."""
        self._patiently(self._require_lease)

    def write(self, name: str, content: bytes | memoryview) -> float:
        """Replaces a file as a whole, and returns the seconds that it took, not counting any outage."""

        def fill(scratch: str) -> None:
            with self._files.open(scratch, "wb") as file:
                file.write(content)

        return self._patiently(partial(self._place, name, fill))

    def copy(self, name: str, target: str) -> None:
        """Copies a file, by a hard link where the disk has them. That is safe, since no file is changed in place."""

        def fill(scratch: str) -> None:
            if isinstance(self._files, LocalFileSystem):
                with suppress(OSError):
                    return os.link(self._path(name), scratch)
            self._files.cp_file(self._path(name), scratch)

        self._patiently(partial(self._place, target, fill))

    def read(self, name: str) -> bytes:
        return self._patiently(partial(self._files.cat_file, self._path(name)))

    def names(self, folder: str) -> list[str]:
        """Returns the sorted names in a folder, or none if the folder does not exist."""
        return self._patiently(partial(self._list, folder))

    def delete(self, name: str) -> None:
        """Deletes a file, if it exists."""
        self.check_lease()
        self._patiently(partial(self._remove, self._path(name)))

    def delete_folder(self, folder: str) -> None:
        """Deletes a folder that holds only files, if it exists."""
        self._patiently(partial(self._empty, folder))

    def publish(self, entry: str) -> None:
        """Offers one of the driver's cache entries to other nodes."""
        name = f"inputs/{entry}"
        own = cache_folder() / entry

        def offer() -> None:
            path = self._path(name)
            is_there = exists(self._files, path) and self._files.size(path) == own.stat().st_size
            if not is_there:
                self._place(name, partial(self._files.put_file, str(own)))

        self._patiently(offer)

    def local_copy(self, entry: str) -> Path:
        """Returns the path of a cache entry on this node, after fetching it if the node has no sound copy."""
        path = cache_folder() / entry
        if not matches_checksum(path):
            with cache_lock(Path(f"{path}.lock")):
                if not matches_checksum(path):
                    with replacing(path) as scratch:
                        self._patiently(partial(self._files.get_file, self._path(f"inputs/{entry}"), str(scratch)))
                    write_checksum(path)
        return path

    def _place(self, name: str, fill: Callable[[str], object]) -> float:
        """Has `fill` write a scratch file in the lease folder, moves that to `name`, and returns the seconds taken."""
        started = time.monotonic()
        scratch = f"{self._lease_folder}/{uuid.uuid4().hex}"
        self._require_lease()
        try:
            fill(scratch)
            self._require_lease()
            make_folder(self._files, posixpath.dirname(self._path(name)))
            self._files.mv(scratch, self._path(name))
        except BaseException:
            with suppress(Exception):
                self._remove(scratch)
            raise
        return time.monotonic() - started

    def _require_lease(self) -> None:
        if not self.is_held():
            raise SupersededError(f"this run no longer holds {self.location}, or this node cannot see it")

    def _end_lease(self, lease: str) -> None:
        self._remove(self._path(f"leases/{lease}/held"))
        self._empty(f"leases/{lease}")

    def _list(self, folder: str) -> list[str]:
        try:
            return sorted(map(posixpath.basename, self._files.ls(self._path(folder), detail=False)))
        except FileNotFoundError:
            return []

    def _empty(self, folder: str) -> None:
        for name in self._list(folder):
            self._remove(self._path(f"{folder}/{name}"))
        if isinstance(self._files, LocalFileSystem):
            with suppress(OSError):
                self._files.rmdir(self._path(folder))

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._files.rm_file(path)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"


def stored_checkpoints(folder: OutputFolder) -> Storage:
    """Opens an output folder's checkpoint storage for reading, which needs no lease."""
    elsewhere = folder.manifest().storage if folder.has_manifest else None
    location = elsewhere or folder.checkpoints
    try:
        return Storage(location, lease="")
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open the checkpoints at {location}: {error}") from None
