"""Opens a folder or a URI through fsspec, and retries while a remote store is away."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

T = TypeVar("T")
PATIENCE_SECONDS = 600.0
RETRY_SECONDS = 2.0
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "oss"}
_METADATA_SWITCH = "AWS_EC2_METADATA_DISABLED"


def is_uri(location: object) -> bool:
    """Tells a location such as `s3://bucket/study` from a path on this machine."""
    return "://" in str(location)


def keep_from_cloud_metadata() -> None:
    """Stops an S3 client without credentials from asking a cloud metadata address for them.

    A user who has set the switch, in order to use an instance's role, keeps that setting.
    """
    os.environ.setdefault(_METADATA_SWITCH, "true")


def open_files(location: str) -> tuple[AbstractFileSystem, str]:
    """Returns the file system of a folder or URI, and the location's path within it."""
    if not is_uri(location):
        return LocalFileSystem(), Path(location).as_posix()
    keep_from_cloud_metadata()
    files, root = url_to_fs(location, use_listings_cache=False)
    return files, root.rstrip("/")


def make_folder(files: AbstractFileSystem, path: str) -> None:
    """Creates a folder, except in an object store, which has none and would create a mistyped bucket instead."""
    schemes = [files.protocol] if isinstance(files.protocol, str) else files.protocol
    if _OBJECT_STORES.isdisjoint(schemes):
        files.makedirs(path, exist_ok=True)


def exists(files: AbstractFileSystem, path: str) -> bool:
    """Tells whether a path exists. It raises during an outage, which fsspec's own `exists` takes for a no."""
    try:
        files.info(path)
    except FileNotFoundError:
        return False
    return True


def refusal(error: Exception) -> str:
    """Words the error with which a store refused the first attempt to use it, with the likely fix."""
    if type(error).__name__ == "NoCredentialsError":
        return f"there are no credentials. Give some, or set {_METADATA_SWITCH}=false to use an instance's role."
    sentence = f"{str(error).rstrip('.')}."
    if isinstance(error, FileNotFoundError):
        return f"{sentence} No bucket is ever created."
    return sentence


def patiently(files: AbstractFileSystem, action: Callable[[], T]) -> T:
    """Returns `action()`, retrying for `PATIENCE_SECONDS` while a remote store fails. It must be safe to repeat."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return action()
        except (FileNotFoundError, PermissionError):
            raise
        except Exception as error:
            # Each kind of remote store has exceptions of its own, so any may be an outage. A local disk has none.
            if isinstance(files, LocalFileSystem):
                raise
            if time.monotonic() >= deadline:
                raise OSError(f"the storage has failed for {PATIENCE_SECONDS:.0f} seconds: {error}") from error
        time.sleep(RETRY_SECONDS)
