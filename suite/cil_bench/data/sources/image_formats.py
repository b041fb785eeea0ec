"""Tells which files are images."""

import mimetypes
from functools import cache

from PIL import Image

# Pillow knows these by name, but needs another program or a handler to read them.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
# A folder's icon is no image of its class.
_ICONS = {"CUR", "ICNS", "ICO"}
_OTHER_IMAGES = (
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2"),
    *(".czi", ".dcm", ".lif", ".nd2", ".nii", ".nii.gz", ".npy", ".svs"),
    *(".avif", ".eps", ".exr", ".hdr", ".heic", ".heif", ".ico", ".jxl", ".svg"),
)


def is_image(name: str) -> bool:
    """Tells by a file's extension whether it is an image that can be read."""
    return name[name.rfind(".") :].lower() in _extensions()


def looks_like_image(path: str) -> bool:
    """Tells whether a file that is not read is an image after all: in another format, or under a misleading name."""
    kind = mimetypes.guess_type(path)[0]
    if path.lower().endswith(_OTHER_IMAGES) or (kind or "").startswith("image/"):
        return True
    if kind and kind.startswith(("text/", "application/json", "application/xml")):
        return False
    try:
        with Image.open(path, formats=["BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP"]):
            return True
    # Each of Pillow's readers fails in ways of its own.
    except Exception:
        return False


@cache
def _extensions() -> frozenset[str]:
    """Returns the extensions, with their dots, of the images that Pillow can read by itself."""
    known = Image.registered_extensions()
    # Pillow opens MPO files as JPEG.
    readable = {*Image.OPEN, "MPO"} - _NOT_DECODED - _ICONS
    return frozenset(extension for extension, kind in known.items() if kind in readable)
