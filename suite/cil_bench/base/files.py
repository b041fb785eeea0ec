"""Writes files so that they are either whole or absent, and says where the cache folder is."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path


class UnwritableCacheError(OSError):
    """The cache lacks something that is needed, and cannot take it."""


@contextmanager
def explaining_cache_errors(path: Path) -> Iterator[None]:
    """Wraps a block that creates `path`. If that lies in the cache, an OSError gains advice on the cache."""
    try:
        yield
    except OSError as error:
        if not path.is_relative_to(cache_folder()):
            raise
        lacking = str(path.relative_to(cache_folder())).removesuffix(".lock")
        problem = f"the cache {cache_folder()} has no sound {lacking}, and cannot be written to ({error.strerror})"
        raise UnwritableCacheError(f"{problem}. Make it writable, or set CIL_BENCH_CACHE to a folder that is") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path to write to. It replaces `path` in one move if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    with explaining_cache_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text, creating folders as needed. A reader never sees half of it."""
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    """Writes a file, creating folders as needed. A reader never sees half of it."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_if_possible(path: Path, content: bytes) -> None:
    """Writes a cache file that only saves time, and does nothing if the cache is read-only."""
    with suppress(UnwritableCacheError):
        write_bytes(path, content)


def file_hash(path: Path) -> str:
    """Returns the SHA-256 of the file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def existing_part(path: Path) -> Path:
    """Returns `path` if it exists, and otherwise the nearest folder above it that does."""
    path = path.absolute()
    return next(place for place in (path, *path.parents) if place.exists())


def free_bytes(path: Path) -> int:
    """Returns the free space on the disk where `path` is, or would be."""
    return shutil.disk_usage(existing_part(path)).free


def cache_folder() -> Path:
    """Returns the folder of decoded images, weights and features that all studies on a machine share."""
    return Path(os.environ.get("CIL_BENCH_CACHE") or user_cache_path("cil-bench")).absolute()
