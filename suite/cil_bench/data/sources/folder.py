import os
from collections.abc import Iterator
from pathlib import Path

from cil_bench.data.sources.base import FileSource, ImageFile, Split
from cil_bench.errors import InputError

_EXTENSIONS = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


class Folder(FileSource):
    """`train/<class>/` and `test/<class>/` under one root."""

    def __init__(self, root: Path) -> None:
        for split in ("train", "test"):
            if not (root / split).is_dir():
                raise InputError(f"{root} has no {split}/ folder. It must hold train/<class>/ and test/<class>/.")
        self.root = root
        self.classes = [entry.name for entry in visible(root / "train") if entry.is_dir()]
        if not self.classes:
            raise InputError(f"{root / 'train'} has no folders. Put each class's images in a folder of its own.")
        self._listed: dict[tuple[str, Split], list[ImageFile]] = {}

    def files(self, name: str, split: Split) -> list[ImageFile]:
        folder = self.root / split / name
        if (name, split) not in self._listed:
            self._listed[name, split] = list(map(ImageFile, images_under(folder))) if folder.is_dir() else []
        if not self._listed[name, split]:
            raise InputError(f"class '{name}' has no images in {folder}. Add some, or leave it out of scenario.order.")
        return self._listed[name, split]


def visible(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}.") from None
    return sorted(entries, key=lambda entry: entry.name)


def images_under(folder: Path) -> Iterator[str]:
    for entry in visible(folder):
        if entry.is_dir():
            yield from images_under(Path(entry.path))
        elif entry.name[entry.name.rfind(".") :].lower() in _EXTENSIONS:
            yield entry.path
