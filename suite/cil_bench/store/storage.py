"""Checkpoint storage, a folder or a URI, that only the newest run of a study can write to."""

import posixpath
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from cil_bench.files import cache_folder, replacing
from cil_bench.seals import is_sound, seal


class SupersededError(Exception):
    """This worker belongs to a run that has ended."""


class Storage:
    """A file is written inside the run's lease folder, then moved into place.

    A new run deletes the older lease folders, so a worker that outlives its driver has nothing left to move.
    """

    def __init__(self, location: str, lease: str) -> None:
        self.location, self.lease = location, lease
        if "://" in location:
            self._files, self._root = url_to_fs(location, use_listings_cache=False)
        else:
            self._files, self._root = LocalFileSystem(), Path(location).as_posix()
        self._lease_folder = self._path(f"leases/{lease}")

    @classmethod
    def take_over(cls, location: str) -> "Storage":
        storage = cls(location, uuid.uuid4().hex)
        for older in storage.names("leases"):
            storage._end_lease(older)
        storage._files.makedirs(storage._lease_folder, exist_ok=True)
        storage._files.pipe_file(f"{storage._lease_folder}/held", b"held")
        return storage

    def release(self) -> None:
        with suppress(OSError):
            self._end_lease(self.lease)

    def is_held(self) -> bool:
        return self._files.exists(f"{self._lease_folder}/held")

    def check_lease(self) -> None:
        if not self.is_held():
            raise SupersededError(f"this run no longer holds {self.location}, or this node cannot see it.")

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        self.check_lease()
        scratch = f"{self._lease_folder}/{uuid.uuid4().hex}"
        try:
            with self._files.open(scratch, "wb") as file:
                yield file
            self.check_lease()
            self._files.makedirs(posixpath.dirname(self._path(name)), exist_ok=True)
            self._files.mv(scratch, self._path(name))
        finally:
            with suppress(FileNotFoundError):
                self._files.rm_file(scratch)

    def read(self, name: str) -> bytes:
        return self._files.cat_file(self._path(name))

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(map(posixpath.basename, self._files.ls(self._path(folder), detail=False)))
        except FileNotFoundError:
            return []

    def delete(self, name: str) -> None:
        self.check_lease()
        with suppress(FileNotFoundError):
            self._files.rm_file(self._path(name))

    def delete_folder(self, folder: str) -> None:
        for name in self.names(folder):
            with suppress(FileNotFoundError):
                self._files.rm_file(self._path(f"{folder}/{name}"))
        if isinstance(self._files, LocalFileSystem):
            with suppress(OSError):
                self._files.rmdir(self._path(folder))

    def publish(self, entry: str) -> None:
        """Offers one of the driver's cache entries to other nodes."""
        offered, own = self._path(f"inputs/{entry}"), cache_folder() / entry
        if not self._files.exists(offered) or self._files.size(offered) != own.stat().st_size:
            with own.open("rb") as source, self.writing(f"inputs/{entry}") as target:
                shutil.copyfileobj(source, target)

    def local_copy(self, entry: str) -> Path:
        """A cache entry on this node, fetched if the node has no sound copy."""
        path = cache_folder() / entry
        if not is_sound(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                if not is_sound(path):
                    with replacing(path) as scratch:
                        self._files.get_file(self._path(f"inputs/{entry}"), str(scratch))
                    seal(path)
        return path

    def _end_lease(self, lease: str) -> None:
        with suppress(FileNotFoundError):
            self._files.rm_file(self._path(f"leases/{lease}/held"))
        self.delete_folder(f"leases/{lease}")

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"
