"""Spares a CPU trial the page faults of getting its activations' memory from the system at every step."""

import ctypes
import platform

_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_MEGABYTE = 2**20


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 1024 * _MEGABYTE)
        # The largest value that glibc accepts.
        libc.mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
