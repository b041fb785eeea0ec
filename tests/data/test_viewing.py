"""Images are read as a viewer shows them, whatever their metadata and their kind of transparency."""

import hashlib
import io
import shutil
import struct
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from cil_bench.data.sources.folder import Folder
from cil_bench.data.sources.seeded_split import SeededSplit
from cil_bench.data.sources.supplied import Supplied
from cil_bench.data.viewing import image_from_bytes
from cil_bench.errors import InputError
from cil_bench.files import cache_folder, write_text
from cil_bench.identity import digest
from cil_bench.predicting.pixels import framed_pixels
from cil_bench.spec.trial import Framing

# pytest replaces the filter that keeps these from users.
pytestmark = pytest.mark.filterwarnings(r"ignore::UserWarning:PIL\.\w+ImagePlugin")
TRIAL = SimpleNamespace(value_range=None, framing=Framing(8, 8))
PIXELS = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
IS_INK = np.tri(8, dtype=bool)
UPRIGHT = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: np.rot90,
}


def saved(image, kind, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def seen(source):
    return framed_pixels(source, TRIAL)


def exif(orientation, before=b"", after=b""):
    entries = before + struct.pack("<HHIHH", 0x0112, 3, 1, orientation, 0) + after
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries) // 12) + entries + bytes(4)


def chunk(content):
    return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))


def png(rows, depth, colour_type, *chunks):
    header = b"IHDR" + struct.pack(">IIBBBBB", 8, 8, depth, colour_type, 0, 0, 0)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, *chunks, data, b"IEND"]))


MAKER_BEYOND_THE_END = struct.pack("<HHII", 0x010F, 2, 8, 9999)
FAULTS = {
    "a resolution as text": {"after": struct.pack("<HHI4s", 0x011A, 2, 3, b"72")},
    "a resolution of one letter": {"after": struct.pack("<HHI4sHHII", 0x011A, 2, 2, b"7", 0x0128, 3, 1, 2)},
    "an earlier tag points nowhere": {"before": MAKER_BEYOND_THE_END},
    "a directory points nowhere": {"after": struct.pack("<HHII", 0x8769, 4, 1, 9999)},
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("fault", FAULTS)
def test_an_orientation_is_honoured_beside_malformed_tags(tmp_path, kind, fault):
    lying = seen(saved(PIXELS, kind))
    for orientation, turn in UPRIGHT.items():
        (file := tmp_path / "image").write_bytes(saved(PIXELS, kind, exif=exif(orientation, **FAULTS[fault])))
        assert np.array_equal(seen(file), turn(lying))
    if fault != "a resolution of one letter":
        with Image.open(file) as image:
            assert np.array_equal(seen(image), np.rot90(lying))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("block", [bytes(24), b"II*\0", b"MM\0*\xff\xff\xff\xff", exif(9)[6:]])
def test_an_image_whose_exif_is_illegible_is_read_as_it_lies(kind, block):
    content = saved(PIXELS, kind, dpi=(300, 300), exif=b"Exif\0\0" + block)
    assert np.array_equal(seen(content), seen(saved(PIXELS, kind)))


def test_xmp_gives_the_orientation_where_exif_is_illegible():
    content = saved(PIXELS, "JPEG", exif=b"Exif\0\0" + bytes(24), xmp=b'<x tiff:Orientation="8"/>')
    assert np.array_equal(seen(content), np.rot90(seen(saved(PIXELS, "JPEG"))))


@pytest.mark.parametrize("bad", [b"pHYs\0", b"iCCPname\0\x07", b"gAMA", b"zTXtkey\0\x09"])
def test_a_png_with_a_malformed_chunk_is_read(bad):
    assert np.array_equal(seen(png(PIXELS, 8, 2, bad, b"eXIf" + exif(8)[6:])), np.rot90(PIXELS))


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_with_a_malformed_tag_is_read_and_turned(compression):
    content = saved(PIXELS, "TIFF", compression=compression, tiffinfo={271: "a maker", 274: 8})
    start = content.index(struct.pack("<HHI", 271, 2, 8))
    assert np.array_equal(seen(content[:start] + MAKER_BEYOND_THE_END + content[start + 12 :]), np.rot90(PIXELS))


def test_an_avif_with_illegible_exif_is_read_and_turned():
    content = saved(PIXELS, "AVIF", exif=exif(8, before=struct.pack("<HHI4s", 0x010F, 2, 3, b"me")))
    start = content.index(b"Exif\0\0", content.index(b"mdat")) + 6
    assert np.array_equal(seen(content[: start + 2] + b"??" + content[start + 4 :]), seen(content))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_damaged_pixels_are_still_refused(kind):
    with pytest.raises(InputError, match="cannot decode photo"):
        image_from_bytes(saved(PIXELS, kind)[:-60], "photo")


def drawings():
    """Black ink, on a transparent ground that hides another colour."""
    alpha = (IS_INK * 255).astype(np.uint8)
    black = np.zeros_like(alpha)
    palette = Image.fromarray(IS_INK.astype(np.uint8))
    palette.putpalette([0, 0, 0, 0, 0, 0])
    ground = np.where(IS_INK, 0, 1).astype(np.uint8)
    rgba = np.dstack([black, black, black, alpha])
    return {
        **{f"RGBA {kind}": saved(rgba, kind, lossless=True) for kind in ("PNG", "TIFF", "WEBP", "TGA")},
        **{f"LA {kind}": saved(rgba[..., 2:], kind) for kind in ("PNG", "TIFF")},
        "palette": saved(palette, "PNG", transparency=0),
        "GIF": saved(palette, "GIF", transparency=0, optimize=False),
        "grey key": png(ground, 8, 0, b"tRNS\0\1"),
        "4-bit key": png(ground[:, ::2] << 4 | ground[:, 1::2], 4, 0, b"tRNS\0\1"),
        "colour key": png(np.dstack([ground] * 3), 8, 2, b"tRNS" + b"\0\1" * 3),
        "16-bit grey key": png(ground.astype(">u2"), 16, 0, b"tRNS\0\1"),
        "16-bit colour key": png((np.dstack([ground] * 3) * 300.0).astype(">u2"), 16, 2, b"tRNS" + b"\1\x2c" * 3),
        "16-bit RGBA": png((rgba * 257.0).astype(">u2"), 16, 6),
        "16-bit LA": png((rgba[..., 2:] * 257.0).astype(">u2"), 16, 4),
    }


@pytest.mark.parametrize("form", drawings())
def test_every_form_of_transparency_is_shown_on_white(form):
    content, expected = drawings()[form], np.dstack([np.where(IS_INK, 0, 255)] * 3)
    assert np.array_equal(seen(content), expected)
    assert np.array_equal(seen(Image.open(io.BytesIO(content))), expected)


def test_partial_transparency_is_blended_in_arrays_and_plug_ins():
    rgba = np.dstack([PIXELS, PIXELS[::-1, :, 0]])
    share = rgba[..., 3:] / 255
    expected = np.rint(PIXELS * share + 255 * (1 - share))
    (supplied,) = Supplied("own", lambda root: [(rgba, "a", "train")], None).load("a", "train")
    for found in (seen(rgba), seen(saved(rgba, "PNG")), seen(Image.fromarray(rgba)), supplied):
        assert np.array_equal(found, expected)
    assert np.array_equal(seen(rgba[..., 2:])[..., 0], expected[..., 2])


def test_white_drawings_are_refused_since_nothing_would_be_left(study, tmp_path, pictures):
    drawing = np.dstack([np.full_like(PIXELS, 255), (IS_INK * 255).astype(np.uint8)])
    with pytest.raises(InputError, match="white on transparent"):
        seen(drawing)
    root = shutil.copytree(pictures, tmp_path / "own")
    for file in root.glob("train/b/*"):
        Image.fromarray(drawing).save(file)
    assert "images of 'b' are white on transparent" in study.write(dataset={"root": str(root)}).run(status=2)


@pytest.mark.parametrize(
    ("content", "is_marked"),
    [
        (saved(np.dstack([PIXELS, np.full((8, 8), 255, np.uint8)]), "PNG"), False),
        (png(PIXELS // 2, 8, 2, b"tRNS" + b"\0\xff" * 3), False),
        (saved(PIXELS, "JPEG", exif=exif(6)), False),
        (saved(PIXELS, "JPEG", exif=exif(1, before=MAKER_BEYOND_THE_END)), False),
        (saved(PIXELS, "JPEG", exif=exif(6, before=MAKER_BEYOND_THE_END)), True),
        (png(PIXELS, 8, 2)[:-12] + chunk(b"eXIf" + exif(6, MAKER_BEYOND_THE_END)[6:]) + chunk(b"IEND"), True),
        *((content, True) for content in drawings().values()),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_only_transparent_pixels_and_recovered_turns_mark_a_fingerprint(tmp_path, content, is_marked):
    for split in ("test", "train"):
        (file := tmp_path / split / "a" / "0.png").parent.mkdir(parents=True)
        file.write_bytes(content)
    plain, status = digest([(hashlib.sha256(content).hexdigest(), None)]), file.stat()
    # A memo that was made without looking at the pixels is not believed.
    listing = [((str(file), None), status.st_size, status.st_mtime_ns, status.st_ctime_ns)]
    write_text(cache_folder() / "fingerprints" / digest(listing), plain)
    for _ in ("computed", "remembered"):
        assert (Folder(tmp_path, SeededSplit(0.2, 0)).fingerprint("a", "train") != plain) == is_marked
