"""Gets at an image's pixels and orientation where its metadata is malformed. Pillow gives up at the first fault."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image

_EXIF_PREFIX = b"Exif\0\0"
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
# APP0 (JFIF) and APP14 (Adobe) say what the channels mean, so they are not among these.
_JPEG_METADATA_MARKERS = {*range(0xE1, 0xEE), 0xEF, 0xFE}
_JPEG_START_OF_SCAN = 0xDA
# The tags of TIFF 6.0 that say how the pixels are laid out, compressed and turned.
_TIFF_PIXEL_TAGS = {
    *(256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 284, 292, 293),
    *(317, 320, 322, 323, 324, 325, 338, 339, 347, 529, 530, 531, 532),
}
_TIFF_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
_TIFF_INTEGER_TYPES = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i"}
_TIFF_ENTRY_BYTES = 12
_XMP_ORIENTATION = re.compile(r'tiff:Orientation(?:="|>)([1-8])')
_ORIENTATIONS = range(1, 9)


def parsed_orientation(image: Image.Image) -> int | None:
    """Returns EXIF's orientation, a number from 1 to 8, if Pillow finds one."""
    # Each kind of fault raises another error.
    with suppress(Exception):
        orientation = image.getexif().get(ExifTags.Base.Orientation, 0)
        if orientation in _ORIENTATIONS:
            return int(orientation)
    return None


def recovered_orientation(image: Image.Image) -> int | None:
    """Returns the orientation if it is still legible beside faults that stop Pillow, in EXIF or else in XMP."""
    # A TIFF file has no such blocks to fall back on: Pillow turns it while loading it.
    if hasattr(image, "tag_v2"):
        return None
    exif = _exif_block(image)
    if not exif:
        return None
    with suppress(KeyError, struct.error):
        order = _TIFF_BYTE_ORDERS[exif[:2]]
        for entry in _tiff_entries(exif):
            tag, kind = struct.unpack_from(f"{order}HH", entry)
            if tag == ExifTags.Base.Orientation:
                (orientation,) = struct.unpack_from(order + _TIFF_INTEGER_TYPES[kind], entry, 8)
                return orientation if orientation in _ORIENTATIONS else None
    in_xmp = _XMP_ORIENTATION.search(str(image.info.get("xmp", "")))
    return int(in_xmp[1]) if in_xmp else None


def without_metadata(content: bytes) -> tuple[bytes, bytes]:
    """Returns the file with only what its pixels need, and the EXIF block that it had, which may be empty."""
    if content.startswith(b"\xff\xd8"):
        return _bare_jpeg(content)
    if content.startswith(_PNG_SIGNATURE):
        return _bare_png(content)
    if content.startswith((b"II*\0", b"MM\0*")):
        return _bare_tiff(content), b""
    if content[4:8] == b"ftyp":
        # An AVIF reader passes over an item of unknown type. The format keeps its orientation outside EXIF.
        return content.replace(b"Exif", b"skip", 1), b""
    return content, b""


def _exif_block(image: Image.Image) -> bytes:
    block = image.info.get("exif")
    return block.removeprefix(_EXIF_PREFIX) if isinstance(block, bytes) else b""


def _bare_jpeg(content: bytes) -> tuple[bytes, bytes]:
    """Returns a JPEG file without its segments of metadata, and its first EXIF block."""
    kept = [content[:2]]
    exif = b""
    start = 2
    while content[start] == 0xFF and content[start + 1] != _JPEG_START_OF_SCAN:
        # A segment is 0xFF, a marker, a length that counts its own two bytes, and the data.
        marker = content[start + 1]
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if marker not in _JPEG_METADATA_MARKERS:
            kept.append(content[start:end])
        elif not exif and content.startswith(_EXIF_PREFIX, start + 4):
            exif = content[start + 4 : end]
        start = end
    return b"".join([*kept, content[start:]]), exif


def _bare_png(content: bytes) -> tuple[bytes, bytes]:
    """Returns a PNG file with only the chunks that its pixels need, and its EXIF block."""
    kept = [_PNG_SIGNATURE]
    exif = b""
    start = len(_PNG_SIGNATURE)
    while start < len(content):
        # A chunk is a length, a kind, the data and a checksum.
        end = start + 12 + int.from_bytes(content[start : start + 4])
        kind = content[start + 4 : start + 8]
        if kind in _PNG_PIXEL_CHUNKS:
            kept.append(content[start:end])
        elif kind == b"eXIf":
            exif = content[start + 8 : end - 4]
        start = end
    return b"".join(kept), exif


def _bare_tiff(content: bytes) -> bytes:
    """Returns a TIFF file with only its pixels' tags. The new directory overwrites the old, so no offset changes."""
    order = _TIFF_BYTE_ORDERS[content[:2]]
    kept = [entry for entry in _tiff_entries(content) if struct.unpack_from(f"{order}H", entry)[0] in _TIFF_PIXEL_TAGS]
    directory = struct.pack(f"{order}H", len(kept)) + b"".join(kept) + bytes(4)
    (start,) = struct.unpack_from(f"{order}I", content, 4)
    return content[:start] + directory + content[start + len(directory) :]


def _tiff_entries(content: bytes) -> Iterator[bytes]:
    """Yields the whole entries in the first directory of a TIFF file, or of an EXIF block, which is alike."""
    order = _TIFF_BYTE_ORDERS[content[:2]]
    (directory,) = struct.unpack_from(f"{order}I", content, 4)
    (count,) = struct.unpack_from(f"{order}H", content, directory)
    for number in range(count):
        start = directory + 2 + number * _TIFF_ENTRY_BYTES
        if start + _TIFF_ENTRY_BYTES <= len(content):
            yield content[start : start + _TIFF_ENTRY_BYTES]
