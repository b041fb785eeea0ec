"""What decoding noticed in a class's images. It is kept with them, so that every later run can say it too."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image

SEEN = "cil_bench.values"
"""In the `info` of an image that had more than 8 bits: its lowest and highest value, and the ends of the scale."""
STACK = "cil_bench.stack"
"""In an image's `info`: whether its file has further pages."""
VANISHED = "cil_bench.vanished"
"""In an image's `info`: whether it is a white drawing on transparent ground, of which white leaves nothing."""


# Values within this share of their scale leave at most 32 shades, as 12-bit data does in 16-bit files.
_NARROW = 1 / 8


def scale_problem(low: float, high: float, black: float, white: float, is_stated: bool) -> str | None:
    """Says what is wrong with showing values from `low` to `high` on a scale from `black` to `white`, or None.

    `is_stated` tells whether the spec gave that scale, or it is the default one.
    """
    used = min(high, white) - max(low, black)
    margin = (white - black) / 100
    values = f"values from {low:g} to {high:g}"
    example = f"as in [{low:g}, {high:g}]"
    if is_stated and used <= margin:
        return f"{values}, which [{black:g}, {white:g}] leaves flat. Correct dataset.value_range, {example}"
    if not is_stated and (used <= _NARROW * white or low < black - margin or high > white + margin):
        return f"{values}, on an unknown scale. Set dataset.value_range to those for black and white, {example}"
    return None


@dataclass
class Findings:
    """Lists the rows of a class's images that are unusual in some way."""

    deep: list[tuple[Any, ...]] = field(default_factory=list)
    """For each image of more than 8 bits: its row, followed by the four numbers of `SEEN`."""
    stacks: list[int] = field(default_factory=list)
    """The images whose files have further pages."""
    flat: list[int] = field(default_factory=list)
    """The images that have only one colour."""
    vanished: list[int] = field(default_factory=list)
    """The white drawings on transparent ground."""

    @classmethod
    def from_notes(cls, notes: dict[str, Any] | None, count: int) -> "Findings | None":
        """Reads the notes stored with the checksum of `count` images. It returns None if they are missing or bad."""
        if not notes or not notes.keys() <= {known.name for known in fields(cls)}:
            return None
        findings = cls(**notes)
        rows = [*(row for row, *_ in findings.deep), *findings.stacks, *findings.flat, *findings.vanished]
        return findings if all(row in range(count) for row in rows) else None

    def noting(self, images: Iterable["Image"]) -> Iterator["Image"]:
        """Yields the images unchanged, and notes what each one's `info` says about it."""
        for row, image in enumerate(images):
            if SEEN in image.info:
                self.deep.append((row, *image.info[SEEN]))
            if image.info.get(STACK):
                self.stacks.append(row)
            if image.info.get(VANISHED):
                self.vanished.append(row)
            yield image
