"""The most memory that this process needs during a block."""

import ctypes
import gc
import platform
import threading
from functools import cache
from typing import Self

import psutil

_LOOK_EVERY_SECONDS = 0.02


class PeakMemory:
    """It leaves out the images that are mapped from the cache, whose pages the system takes back when it must."""

    def __enter__(self) -> Self:
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            # Or what an earlier block has freed would count.
            ctypes.CDLL(None).malloc_trim(0)
        self.bytes = _resident()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stop.wait(_LOOK_EVERY_SECONDS):
            self.bytes = max(self.bytes, _resident())


def _resident() -> int:
    memory = psutil.Process().memory_info()
    return memory.rss - getattr(memory, "shared", 0) + _libraries()


@cache
def _libraries() -> int:
    return getattr(psutil.Process().memory_info(), "shared", 0)
