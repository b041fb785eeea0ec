"""Reads an image as a viewer shows it: upright, in bytes and on white. It needs no torch."""

import io
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from cil_bench.base.errors import InputError
from cil_bench.data.decoding.bit_depth import as_bytes, deep_values, raw_mode
from cil_bench.data.decoding.damaged_metadata import parsed_orientation, recovered_orientation, without_metadata
from cil_bench.data.decoding.findings import STACK
from cil_bench.data.decoding.transparency import on_white, opacity

Box = tuple[int, int, int, int]
"""The left, top, right and bottom of the part to use."""

# Pillow refuses twice its own limit. Below that it only warns.
MAX_PIXELS = 2 * (Image.MAX_IMAGE_PIXELS or 0)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Pillow's readers warn of malformed metadata, which changes no pixel. Threads decode, so no block can catch that.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_image(path: str, box: Box | None = None, value_range: Sequence[float] | None = None) -> Image.Image:
    """Reads an image file, and returns it `as_shown`. The result's `info` has what `Findings` notes."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    return image_from_bytes(content, path, box, value_range)


def image_from_bytes(
    content: bytes, name: str, box: Box | None = None, value_range: Sequence[float] | None = None
) -> Image.Image:
    """Decodes a file's content, and tries again without its metadata if that fails. `name` is for messages."""
    try:
        return _decoded(content, b"", box, value_range)
    except Image.DecompressionBombError:
        raise InputError(f"cannot decode {name}: it is over the limit of {MAX_PIXELS:,} pixels. Shrink it.") from None
    # Each of Pillow's readers fails in ways of its own, and also on metadata that lies beside sound pixels.
    except Exception as error:
        with suppress(Exception):
            bare, exif = without_metadata(content)
            return _decoded(bare, exif, box, value_range)
        cause = "it is in no format that can be read" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"cannot decode {name} ({cause}). Replace or remove it.") from None


def as_shown(
    image: Image.Image, value_range: Sequence[float] | None, box: Box | None = None, content: bytes | None = None
) -> Image.Image:
    """Returns a new image that is in bytes, on white, cut to `box` and upright.

    `content` is the file that `image` was opened from, which 16-bit colour needs.
    """
    stored_mode = raw_mode(image)
    values = deep_values(image, content)
    image.load()
    alpha = opacity(image, stored_mode, values)
    orientation = parsed_orientation(image) or recovered_orientation(image) or 1
    shown = image.copy() if values is None else as_bytes(values, value_range, alpha)
    if alpha is not None:
        shown = on_white(shown, alpha)
    if box is not None:
        shown = _stretched_crop(shown, box)
    return shown.transpose(_TURNS[orientation]) if orientation in _TURNS else shown


def special_treatments(path: str, content: bytes) -> set[str]:
    """Names the unusual treatments that showing this file takes. They are part of its class's fingerprint."""
    treatments = set()
    # A file that cannot be read is reported later, when it is decoded.
    with suppress(Exception), Image.open(io.BytesIO(content)) as image:
        if path.lower().endswith((".tif", ".tiff")) and parsed_orientation(image) in (5, 6, 7, 8):
            treatments.add("sideways")
        if image.has_transparency_data:
            stored_mode = raw_mode(image)
            if opacity(image, stored_mode, deep_values(image, content)) is not None:
                treatments.add("on white")
        if image.format == "PNG" and b"eXIf" in content:
            # That chunk may come after the pixels.
            image.load()
        if recovered_orientation(image) in _TURNS and not parsed_orientation(image):
            treatments.add("orientation recovered")
    return treatments


def _decoded(content: bytes, exif: bytes, box: Box | None, value_range: Sequence[float] | None) -> Image.Image:
    # Given a path, Pillow would map a grey TIFF into memory, and garble one that is stored on its side.
    with Image.open(io.BytesIO(content)) as file:
        if exif:
            file.info["exif"] = exif
        is_stack = file.format == "TIFF" and getattr(file, "is_animated", False)
        image = as_shown(file, value_range, box, content)
    image.info[STACK] = is_stack
    return image


def _stretched_crop(image: Image.Image, box: Box) -> Image.Image:
    """Cuts out the box and stretches it to a square, as in ProtoPNet. A centre crop would cut off heads and tails."""
    left, top, right, bottom = box
    part = image.crop((max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)))
    side = max(part.size)
    return part.resize((side, side), Image.Resampling.BILINEAR)
