"""An object store in memory, with the habits of s3fs that matter: `makedirs` creates buckets, and outages raise."""

from typing import ClassVar

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.registry import _registry

from cil_bench.store import file_systems


class StoreAwayError(Exception):
    """Like botocore's, it is no OSError."""


class Buckets(MemoryFileSystem):
    protocol = "s3"
    store: ClassVar = {}
    pseudo_dirs: ClassVar = [""]
    buckets: ClassVar = set()
    refusals = 0
    """So many of the next calls fail."""

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + str(path).removeprefix("s3://").strip("/")

    def _reach(self, path):
        if Buckets.refusals:
            Buckets.refusals -= 1
            raise StoreAwayError("Could not connect to the endpoint URL")
        if self._strip_protocol(path).split("/")[1] not in self.buckets:
            raise FileNotFoundError("The specified bucket does not exist")

    def makedirs(self, path, exist_ok=False):
        self.buckets.add(self._strip_protocol(path).split("/")[1])

    def _open(self, path, *arguments, **options):
        self._reach(path)
        return super()._open(path, *arguments, **options)

    def info(self, path, **options):
        self._reach(path)
        return super().info(path, **options)

    def ls(self, path, *arguments, **options):
        self._reach(path)
        return super().ls(path, *arguments, **options)


@pytest.fixture
def bucket(monkeypatch):
    """s3://lab exists, and is empty."""
    monkeypatch.setitem(_registry, "s3", Buckets)
    monkeypatch.setattr(file_systems, "RETRY_SECONDS", 0.01)
    for name, value in {"store": {}, "buckets": {"lab"}, "refusals": 0}.items():
        monkeypatch.setattr(Buckets, name, value)
    return fsspec.filesystem("s3")
