"""Reads CUB-200-2011 from its annotation files."""

from collections import defaultdict
from pathlib import Path

from cil_bench.data.sources.base import ImageFile, Split
from cil_bench.data.sources.published.base import Listing, PublishedFiles
from cil_bench.data.sources.published.downloads import Archive


class Cub200(PublishedFiles):
    """CUB-200-2011 (Wah, Branson, Welinder, Perona and Belongie, 2011), in its official split."""

    folder_names = ("CUB_200_2011",)
    contents = "CUB-200-2011's images/, images.txt and its other annotation files"
    class_count = 200
    archive = Archive(
        "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz", "97eceeb196236b17998738112f37df78"
    )

    def read_annotations(self) -> Listing:
        classes = self._table("classes")
        paths = self._table("images")
        labels = self._table("image_class_labels")
        is_training = self._table("train_test_split")
        boxes = self._table("bounding_boxes")
        images = []
        for image, path in paths.items():
            left, top, width, height = (round(float(value)) for value in boxes[image].split())
            split: Split = "train" if int(is_training[image]) else "test"
            file = ImageFile(str(self.root / "images" / path), (left, top, left + width, top + height))
            images.append((classes[labels[image]], split, file))
        return [classes[label] for label in sorted(classes, key=int)], images

    def part_locations(self) -> tuple[list[str], dict[Path, dict[int, tuple[float, float]]]]:
        """Returns the parts' names, and for each image file the x and y of its visible parts, by their indices."""
        names = self._table("parts/parts")
        index_of = {part: index for index, part in enumerate(names)}
        paths = self._table("images")
        points: dict[Path, dict[int, tuple[float, float]]] = defaultdict(dict)
        for line in self._lines("parts/part_locs"):
            image, part, x, y, is_visible = line.split()
            if int(is_visible) and image in paths:
                points[self.root / "images" / paths[image]][index_of[part]] = float(x), float(y)
        return list(names.values()), points

    def _lines(self, name: str) -> list[str]:
        lines = (self.root / f"{name}.txt").read_text(encoding="utf-8-sig").splitlines()
        return [line.strip() for line in lines if line.strip()]

    def _table(self, name: str) -> dict[str, str]:
        """Reads an annotation file as a dict from each line's id to the rest of that line."""
        return dict(line.split(maxsplit=1) for line in self._lines(name))
