"""The two small data sets that are built in and need no download."""

import random
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from cil_bench.base.hashing import digest
from cil_bench.data.sources.base import Source, Split, ValueRange

if TYPE_CHECKING:
    from PIL.Image import Image


class Digits(Source):
    """The UCI handwritten digits that ship with scikit-learn. The last quarter of each class is the test split."""

    default_size = 16
    train_defaults: ClassVar = {"augment": {"flip": False}}
    _IMAGES_PER_DIGIT = (178, 182, 177, 183, 181, 182, 181, 179, 174, 180)

    def __init__(self) -> None:
        self.classes = [str(digit) for digit in range(10)]

    def count(self, name: str, split: Split) -> int:
        images = self._IMAGES_PER_DIGIT[int(name)]
        return images // 4 if split == "test" else images - images // 4

    def fingerprint(self, name: str, split: Split) -> str:
        return digest("digits", name, split)

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        from PIL import Image
        from sklearn.datasets import load_digits

        digits = load_digits()
        images = (digits.images[digits.target == int(name)] * 255 / 16).round().astype("uint8")
        train = self.count(name, "train")
        return map(Image.fromarray, images[:train] if split == "train" else images[train:])


class ScatteredDigits(Digits):
    """The same digits, each at one of nine places on a larger canvas.

    Centred digits have their strokes in the same places, so their explanations overlap much even by chance.
    """

    def fingerprint(self, name: str, split: Split) -> str:
        return digest("scattered_digits", 9, name, split)

    def load(self, name: str, split: Split, value_range: ValueRange = None) -> Iterator["Image"]:
        from PIL import Image

        # `random` is the one draw that Python promises never to change.
        places = random.Random(f"{name} {split}")
        for digit in super().load(name, split):
            canvas = Image.new("L", (self.default_size, self.default_size))
            row, column = divmod(int(9 * places.random()), 3)
            canvas.paste(digit, (4 * column, 4 * row))
            yield canvas
