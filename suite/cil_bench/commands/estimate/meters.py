"""Measures the time and the memory of a short run."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Self

import psutil
import torch


class Stopwatch:
    """A clock in seconds, which waits for a GPU to finish its work before it is read."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._seconds_left_out = 0.0

    def read(self) -> float:
        if self._device.type != "cpu":
            torch.accelerator.synchronize()
        return perf_counter() - self._seconds_left_out

    @contextmanager
    def left_out(self) -> Iterator[None]:
        """Runs on during the block, and is then set back to where it stood before."""
        started = self.read()
        yield
        self._seconds_left_out += self.read() - started


class PeakMemory:
    """Finds the most memory that this process holds during a block, as `bytes` and `gpu_bytes`."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._has_ended = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self.bytes = 0
        self.gpu_bytes = 0

    def __enter__(self) -> Self:
        # Memory that an earlier block has freed goes back to the system, so that it does not count.
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        self._watcher.join()
        if self._device.type == "cuda":
            self.gpu_bytes = torch.cuda.max_memory_reserved()

    def _watch(self) -> None:
        while not self._has_ended.wait(0.02):
            self.bytes = max(self.bytes, psutil.Process().memory_info().rss)
