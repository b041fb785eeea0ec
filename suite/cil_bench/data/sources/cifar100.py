import hashlib
import pickle
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from cil_bench.data.archives import Archive
from cil_bench.data.sources.base import Split
from cil_bench.data.sources.published import Published

if TYPE_CHECKING:
    from PIL.Image import Image


class _ArraysOnly(pickle.Unpickler):
    """The files are pickles, which could otherwise run any code."""

    def find_class(self, module: str, name: str) -> Any:
        if module in ("numpy.core.multiarray", "numpy._core.multiarray") and name == "_reconstruct":
            return super().find_class("numpy._core.multiarray", name)
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype"), ("_codecs", "encode")):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it holds a {module}.{name}")


class Cifar100(Published):
    """CIFAR-100 (Krizhevsky, 2009), in its Python version and under its fine labels."""

    folder_name = "cifar-100-python"
    contents = "the files train, test and meta of cifar-100-python"
    class_count = 100
    archive = Archive("https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85")
    default_size = 32

    def read(self) -> None:
        self.classes = self._unpickled("meta")["fine_label_names"]
        self._images: dict[tuple[str, str], np.ndarray] = {}
        for split in ("train", "test"):
            batch = self._unpickled(split)
            pixels, labels = batch["data"].reshape(-1, 3, 32, 32), np.array(batch["fine_labels"])
            self._images |= {(name, split): pixels[labels == label] for label, name in enumerate(self.classes)}

    def _unpickled(self, name: str) -> dict[str, Any]:
        with (self.root / name).open("rb") as file:
            return _ArraysOnly(file, encoding="latin1").load()

    def count(self, name: str, split: Split) -> int:
        if not len(self._images[name, split]):
            raise self.no_images(name, split)
        return len(self._images[name, split])

    def fingerprint(self, name: str, split: Split) -> str:
        return hashlib.sha256(self._images[name, split].tobytes()).hexdigest()

    def load(self, name: str, split: Split) -> Iterator["Image"]:
        from PIL import Image

        return map(Image.fromarray, self._images[name, split].transpose(0, 2, 3, 1))
