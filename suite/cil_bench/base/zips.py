"""Reads zip archives, such as checkpoints and feature shards, in which any byte may be damaged."""

import io
import lzma
import zipfile
import zlib
from typing import IO

# A wrong byte in the index can name another compression, a password, a later version or an impossible offset.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    KeyError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)
_FOLDER_ATTRIBUTE = 0x10


def read_member(content: bytes, name: str) -> bytes | None:
    """Returns the file `name` of a zip archive, or `None` if that is missing or fails its checksum."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.read(name)
    except _DAMAGE:
        return None


def is_intact(file: IO[bytes]) -> bool:
    """Tells whether every member of a zip archive passes its checksum. torch checks none when it loads one."""
    try:
        with zipfile.ZipFile(file) as archive:
            # torch takes a member that is marked as a folder to be empty, and leaves its tensor uninitialised.
            has_folders = any(member.external_attr & _FOLDER_ATTRIBUTE for member in archive.infolist())
            return not has_folders and archive.testzip() is None
    except _DAMAGE:
        return False
