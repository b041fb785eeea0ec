"""Spares a CPU trial the page faults of getting its activations' memory from the system at every step."""

import ctypes
import platform

# These are glibc's numbers for two parameters of `mallopt`.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_MEGABYTE = 2**20


def keep_freed_memory() -> None:
    """Tells glibc to keep freed memory for reuse, and not to hand it back to the system. Elsewhere it does nothing."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 1024 * _MEGABYTE)
        # This is the largest value that glibc accepts.
        libc.mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
