"""Decodes listed files when their images are needed, in background threads. Pillow lets those run side by side."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cil_bench.base.errors import InputError
from cil_bench.data.decoding.class_arrays import squared, squeezed
from cil_bench.data.decoding.file_lists import listed_file
from cil_bench.data.decoding.image_files import image_from_bytes
from cil_bench.spec.trial import Framing

DECODING_THREADS = min(os.cpu_count() or 1, 16)


@cache
def _decoders(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked process, such as a `DataLoader`'s worker, has none of its parent's threads and needs its own."""
    return ThreadPoolExecutor(threads, thread_name_prefix="decoder")


class DecodedOnDemand:
    """Stands for the (images, side, side, 3) array that `decode` would write of these files, and has the same pixels.

    Attributes:
        shape: That of the array.
        shapes: (images, 2): the height and width that each image stands for. An uncropped image's is known only once
            its pixels have been read.
    """

    def __init__(self, files: np.ndarray, framing: Framing, value_range: Sequence[float], uncropped: bool) -> None:
        self._files = files
        self._framing = framing
        self._value_range = value_range
        self._uncropped = uncropped
        self._requested: dict[int, Future[np.ndarray]] = {}
        side = framing.resize if uncropped else framing.size
        self.shape = (len(files), side, side, 3)
        self.shapes = np.full((len(files), 2), side, np.int32)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, rows: Any) -> np.ndarray:
        if np.ndim(rows):
            self.request(rows.tolist())
            return np.stack([self[row] for row in rows.tolist()])
        self.request([rows])
        return self._requested.pop(rows).result()

    def request(self, rows: Iterable[int]) -> None:
        """Starts to decode these images, so that they are ready when they are read."""
        decoders = _decoders(DECODING_THREADS, os.getpid())
        for row in rows:
            if row not in self._requested:
                self._requested[row] = decoders.submit(self._decode, row)

    def only(self, rows: np.ndarray) -> "DecodedOnDemand":
        """Returns these rows, without a way to the others."""
        return DecodedOnDemand(self._files[rows], self._framing, self._value_range, self._uncropped)

    def _decode(self, row: int) -> np.ndarray:
        file = listed_file(self._files[row])
        try:
            content = Path(file.path).read_bytes()
        except OSError as error:
            reason = "A data set of this size is read during training, so every node needs it at the same path."
            reason += " If it has moved, run `cil-bench cache --clear images` on each node."
            raise InputError(f"cannot read {file.path}: {error.strerror}. {reason}") from None
        if len(content) != self._files[row]["size"]:
            raise InputError(f"{file.path} has changed since this run began. Run the spec again.")
        image = image_from_bytes(content, file.path, file.box, self._value_range)
        if not self._uncropped:
            return np.asarray(squared(image, self._framing))
        square, self.shapes[row] = squeezed(image, self._framing)
        return np.asarray(square)
