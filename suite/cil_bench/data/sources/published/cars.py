"""Reads Stanford Cars from its MATLAB annotations."""

from pathlib import Path
from typing import Any

from cil_bench.data.sources.base import ImageFile, Split
from cil_bench.data.sources.published.base import Listing, PublishedFiles

_SPLIT_EDITION: dict[Split, str] = {"train": "devkit/cars_train_annos.mat", "test": "cars_test_annos_withlabels.mat"}


class Cars(PublishedFiles):
    """Stanford Cars (Krause, Stark, Deng and Fei-Fei, 2013), in either of its two editions."""

    folder_names = ("stanford_cars",)
    contents = (
        "Stanford Cars' cars_train/, cars_test/, devkit/ and cars_test_annos_withlabels.mat, "
        "or its car_ims/ and cars_annos.mat"
    )
    class_count = 196

    def read_annotations(self) -> Listing:
        listed: list[tuple[dict[str, Any], Split, Path]]
        if (self.root / "car_ims").is_dir():
            whole = self._read("cars_annos.mat")
            classes = list(whole["class_names"])
            listed = [
                (entry, "test" if entry["test"] else "train", self.root / entry["relative_im_path"])
                for entry in whole["annotations"]
            ]
        else:
            classes = list(self._read("devkit/cars_meta.mat")["class_names"])
            listed = []
            for split, name in _SPLIT_EDITION.items():
                folder = self._folder_of(split)
                listed += [(entry, split, folder / entry["fname"]) for entry in self._read(name)["annotations"]]
        images = []
        for entry, split, path in listed:
            name = classes[entry["class"] - 1]
            images.append((name, split, ImageFile(str(path), _box(entry))))
        return classes, images

    def _folder_of(self, split: Split) -> Path:
        """Kaggle's copies have each archive unpacked into a folder of its own name."""
        folder = self.root / f"cars_{split}"
        return folder / folder.name if (folder / folder.name).is_dir() else folder

    def _read(self, name: str) -> dict[str, Any]:
        from scipy.io.matlab import MatReadError, loadmat

        as_on_kaggle = self.root / "car_devkit" / name
        with (as_on_kaggle if as_on_kaggle.exists() else self.root / name).open("rb") as file:
            try:
                return loadmat(file, simplify_cells=True)
            except MatReadError as error:
                raise ValueError(f"{name}: {error}") from None


def _box(entry: dict[str, Any]) -> tuple[int, int, int, int]:
    """Converts an annotation's bounding box to Pillow's. MATLAB counts pixels from 1, and includes the last."""
    return int(entry["bbox_x1"]) - 1, int(entry["bbox_y1"]) - 1, int(entry["bbox_x2"]), int(entry["bbox_y2"])
