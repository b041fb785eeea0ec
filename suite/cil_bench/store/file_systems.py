"""Opens a folder or a URI, and outlasts a store that is away for a while."""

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
    return "://" in str(location)


def keep_from_cloud_metadata() -> None:
    """Stops an S3 client without credentials from asking a cloud metadata address for them.

    A user who has set the switch, in order to use an instance's role, keeps that setting.
    """
    os.environ.setdefault(_METADATA_SWITCH, "true")


def open_files(location: str) -> tuple[AbstractFileSystem, str]:
    """The file system, and the location's path in it."""
    if not is_uri(location):
        return LocalFileSystem(), Path(location).as_posix()
    keep_from_cloud_metadata()
    files, root = url_to_fs(location, use_listings_cache=False)
    return files, root.rstrip("/")


def make_folder(files: AbstractFileSystem, path: str) -> None:
    """An object store has no folders, and would create a mistyped bucket instead."""
    if not _OBJECT_STORES & ({files.protocol} if isinstance(files.protocol, str) else set(files.protocol)):
        files.makedirs(path, exist_ok=True)


def exists(files: AbstractFileSystem, path: str) -> bool:
    """fsspec's own takes an outage for a no."""
    try:
        files.info(path)
    except FileNotFoundError:
        return False
    return True


def refusal(error: Exception) -> str:
    """Why a store could not be used at the first try."""
    if type(error).__name__ == "NoCredentialsError":
        return f"there are no credentials. Give some, or set {_METADATA_SWITCH}=false to use an instance's role."
    return f"{str(error).rstrip('.')}." + " No bucket is ever created." * isinstance(error, FileNotFoundError)


def patiently(files: AbstractFileSystem, action: Callable[[], T]) -> T:
    """`action` must be safe to repeat."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return action()
        except (FileNotFoundError, PermissionError):
            raise
        except Exception as error:
            # Each kind of store has exceptions of its own.
            if isinstance(files, LocalFileSystem):
                raise
            if time.monotonic() >= deadline:
                raise OSError(f"the storage has failed for {PATIENCE_SECONDS:.0f} seconds: {error}") from error
        time.sleep(RETRY_SECONDS)
