"""Images of every depth and format give their picture, or the run says that they do not."""

import hashlib
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cil_bench.base.hashing import digest
from cil_bench.data.decoding.image_files import open_image
from cil_bench.store.spec_files import make_plan
from support.studies import cli


def converted(pictures, root, convert, suffix=".tif"):
    """The pictures' green channel, as other numbers."""
    for file in pictures.glob("*/*/*"):
        (target := (root / file.relative_to(pictures)).with_suffix(suffix)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(convert(np.asarray(Image.open(file))[..., 1].astype(float))).save(target)
    return str(root)


DEPTHS = {
    "floats to 1": (lambda grey: (grey / 255).astype("float32"), [0, 1]),
    "signed floats": (lambda grey: (grey / 127.5 - 1).astype("float32"), [-1, 1]),
    "12 bits in 16": (lambda grey: np.rint(grey / 255 * 4095).astype("uint16"), [0, 4095]),
    "bytes in 32 bits": (lambda grey: grey.astype("int32"), [0, 255]),
    "signed 32 bits": (lambda grey: (1000 * grey - 100_000).astype("int32"), [-100_000, 155_000]),
}


@pytest.mark.parametrize("depth", DEPTHS)
def test_deep_images_are_refused_by_name_until_their_scale_is_stated(study, twin, tmp_path, pictures, depth):
    convert, value_range = DEPTHS[depth]
    root = converted(pictures, tmp_path / "deep", convert)
    for _ in ("when they are decoded", "and from the cache"):
        output = study.write(dataset={"root": root}).run(status=2)
        assert "dataset.value_range" in output and f"{root}/train/a/0.tif" in output
    study.write(dataset={"root": root, "value_range": value_range}).train()
    twin.write(dataset={"root": converted(pictures, tmp_path / "bytes", lambda grey: grey.astype("uint8"))}).train()
    assert study.numbers() == twin.numbers()


@pytest.mark.parametrize("convert", [lambda grey: (grey * 257).astype("uint16"), lambda grey: grey.astype("float32")])
def test_images_that_fill_their_usual_scale_need_no_key(study, twin, tmp_path, pictures, convert):
    study.write(dataset={"root": converted(pictures, tmp_path / "deep", convert)}).train()
    twin.write(dataset={"root": converted(pictures, tmp_path / "bytes", lambda grey: grey.astype("uint8"))}).train()
    assert study.numbers() == twin.numbers()


def test_a_range_that_misses_the_values_is_refused_and_one_without_use_is_noted(study, tmp_path, pictures):
    root = converted(pictures, tmp_path / "deep", DEPTHS["floats to 1"][0])
    assert "leaves flat" in study.write(dataset={"root": root, "value_range": [0, 65535]}).run(status=2)
    assert "value_range has no effect" in study.write(dataset={"value_range": [0, 1]}).run()
    assert "black, then a higher" in study.write(dataset={"value_range": [1, 0]}).run(status=2)


def test_one_scale_serves_all_images_and_nan_is_black(tmp_path):
    Image.fromarray(np.array([[np.nan, -3, 0.2, 0.4, np.inf]], "float32")).save(tmp_path / "a.tif")
    assert np.asarray(open_image(str(tmp_path / "a.tif"), value_range=[0, 2])).tolist() == [[0, 0, 26, 51, 255]]


def write_png(file, values):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    file.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND"))


def write_tiff(file, values, order="<", deflate=False):
    data = (zlib.compress if deflate else bytes)(values.astype(f"{order}u2").tobytes())
    tags = {256: values.shape[1], 257: len(values), 258: 16, 259: 8 if deflate else 1, 262: 2, 273: 8, 277: 3}
    tags |= {278: len(values), 279: len(data)}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    start = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HI", 42, 8 + len(data))
    file.write_bytes(start + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4))


@pytest.mark.parametrize("options", [None, {}, {"order": ">"}, {"deflate": True}, {"order": ">", "deflate": True}])
def test_colour_of_16_bits_keeps_its_low_bytes(tmp_path, options):
    values, file = np.random.default_rng(0).integers(4096, size=(5, 7, 3)), tmp_path / "colour"
    write_png(file, values) if options is None else write_tiff(file, values, **options)
    assert np.array_equal(open_image(str(file), value_range=[0, 4095]), np.rint(values * 255 / 4095))
    assert np.array_equal(open_image(str(file)), values >> 8)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_deep_image_is_turned_upright_as_one_of_bytes_is(tmp_path, suffix):
    grey, exif = np.arange(6, dtype="uint8").reshape(2, 3) * 50, Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(grey.astype("uint16") * 257).save(file := tmp_path / f"deep{suffix}", exif=exif)
    assert np.array_equal(open_image(str(file)), np.rot90(grey, -1))


@pytest.mark.parametrize(("orientation", "is_found"), [(1, True), (3, True), (6, False)])
def test_only_a_sideways_tiff_marks_its_fingerprint(study, tmp_path, pictures, orientation, is_found):
    root, exif = shutil.copytree(pictures, tmp_path / "own"), Image.Exif()
    exif[0x0112] = orientation
    Image.open(root / "train/a/0.png").convert("L").save(root / "train/a/9.tif", exif=exif)
    released = digest(
        [(hashlib.sha256(file.read_bytes()).hexdigest(), None) for file in sorted(root.glob("train/a/*"))]
    )
    source = make_plan(study.write(dataset={"root": str(root)}).spec).settings[0].streams[0].source
    assert (source.fingerprint("a", "train") == released) == is_found


def test_flat_images_and_stacks_are_named_and_noted_on_every_run(study, twin, tmp_path, pictures):
    root = shutil.copytree(pictures, tmp_path / "own")
    drawing = np.full((8, 8, 4), (255, 255, 255, 0), "uint8")
    drawing[2:5, :, 3] = 255
    Image.fromarray(drawing).save(root / "train/b/alpha.png")
    page = Image.open(root / "test/c/0.png").rotate(90)
    page.save(root / "test/c/stack.tif", save_all=True, append_images=[page])
    for one in (study, twin):
        output = one.write(dataset={"root": str(root)}).run()
        assert str(root / "train/b/alpha.png") in output and str(root / "test/c/stack.tif") in output
        notes = (one.out / "leaderboard" / "leaderboard.md").read_text()
        assert "flat colour is all there is in 1 of the 80 images" in notes and "first page is read of 1 TIFF" in notes
        assert str(root) not in notes


def test_every_format_of_pillow_is_read_and_what_looks_like_an_image_is_named(study, tmp_path, pictures):
    root = shutil.copytree(pictures, tmp_path / "own")
    folder, picture = root / "test" / "a", Image.open(root / "test/a/0.png").rotate(90)
    read = [".avif", ".JP2", ".jpe", ".pcx", ".qoi", ".tga"]
    for suffix in read:
        picture.save(folder / f"more{suffix}")
    unread = [
        folder / "phone.HEIC",
        folder / "scan.dcm",
        folder / "copy.png.1",
        folder / "nameless",
        root / "test/x.png",
    ]
    for file in unread:
        shutil.copy(folder / "0.png", file)
    for name in ("notes.txt", "Thumbs.db", "boxes.xml", "features.h5", "README"):
        (folder / name).write_text("no image")
    shutil.copytree(root / "test", root / "val")
    study.write(dataset={"root": str(root)})
    for output in (cli("validate", study.spec), study.run()):
        assert (
            all(str(file) in output for file in unread) and "4 image files" in output and "val/ is not used" in output
        )
    assert study.table("classes").images.tolist() == [5 + len(read), 5, 5, 5, 5, 5]
    for file in (root / "train" / "b").iterdir():
        file.rename(file.with_suffix(".heic"))
    assert "0.heic cannot be read: convert them" in study.run(status=2)


def test_explain_uses_the_studys_scale(study, tmp_path, pictures):
    root = converted(pictures, tmp_path / "deep", DEPTHS["12 bits in 16"][0])
    study.write(methods=["icicle_plus"], dataset={"root": root, "value_range": [0, 4095]}).train()
    plain = converted(pictures, tmp_path / "bytes", lambda grey: grey.astype("uint8"))
    first, second = (
        cli("explain", study.out, f"{at}/test/a/0.tif", "--out", tmp_path / "e.png") for at in (root, plain)
    )
    assert first == second
    floats = converted(pictures, tmp_path / "floats", DEPTHS["floats to 1"][0])
    assert "the study's scale is 0 to 4095" in cli("explain", study.out, f"{floats}/test/a/0.tif", status=2)
