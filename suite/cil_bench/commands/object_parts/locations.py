"""Reads CUB's test images with the locations of their parts, both as a study's network saw them."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from cil_bench.base.errors import InputError
from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.data.decoding.class_arrays import squared
from cil_bench.data.decoding.image_files import open_image
from cil_bench.data.sources.base import ImageFile
from cil_bench.data.sources.published.cub200 import Cub200
from cil_bench.evaluation.object_parts import SIDE
from cil_bench.spec.trial import Framing


class LocatedImages:
    """The test images of a copy of CUB.

    Attributes:
        kinds: A number for each part. A left part has that of its right one.
    """

    def __init__(self, source: Cub200) -> None:
        self._source = source
        try:
            names, self._points = source.part_locations()
        except FileNotFoundError as error:
            raise InputError(f"there is no {error.filename}. These measures need CUB's folder parts/.") from None
        except (ValueError, LookupError) as error:
            raise InputError(f"the files in {source.root / 'parts'} are damaged ({error!r}).") from None
        sideless = [name.removeprefix("left ").removeprefix("right ") for name in names]
        self.kinds = torch.tensor([sideless.index(name) for name in sideless])

    def of_class(self, name: str, framing: Framing) -> tuple[Tensor, Tensor]:
        """Returns the class's images, and their parts' locations as `evaluation.object_parts` takes them."""
        files = self._source.files(name, "test")
        pixels = np.stack([np.asarray(squared(open_image(file.path, file.box), framing)) for file in files])
        locations = torch.stack([self._framed_locations(file, framing) for file in files])
        return to_images(torch.from_numpy(pixels), Draws()), locations

    def _framed_locations(self, file: ImageFile, framing: Framing) -> Tensor:
        points = torch.full((len(self.kinds), 2), torch.nan, dtype=torch.float64)
        for part, (x, y) in self._points.get(Path(file.path), {}).items():
            points[part] = torch.tensor([y, x])
        with Image.open(file.path) as image:
            width, height = image.size
        if file.box:
            # The box is cut to the image, and stretched to a square.
            left, top, right, bottom = np.clip(file.box, 0, [width, height, width, height]).tolist()
            centre = torch.tensor([top + bottom, left + right]) / 2
            whole_side = torch.tensor([bottom - top, right - left])
        else:
            centre = torch.tensor([height, width]) / 2
            whole_side = torch.tensor(min(height, width))
        kept_side = whole_side * framing.size / framing.resize
        locations = SIDE * ((points - centre) / kept_side + 0.5)
        is_in_view = ((locations >= 0) & (locations <= SIDE)).all(1, keepdim=True)
        return locations.where(is_in_view, torch.nan)
