"""Model-labelled masks of birds for `on_object.py`, from a logistic regression on DINOv2's patches.

It learns from a copy of CUB-200-2011, or part of one: patches at the annotated parts are bird, and those outside the
bounding box are not. It prints how well that holds on each species when it is left out.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from cil_bench.networks.timm_backbone import TimmBackbone

SIZE, CELLS, MOST_IMAGES = 224, 16, 100
# Boxes are cut out with this margin, so that the birds are nearly as large as in images that are cropped to them.
MARGIN = 0.25


@torch.no_grad()
def patches(backbone: TimmBackbone, image: Image.Image) -> np.ndarray:
    pixels = torch.from_numpy(np.array(image.convert("RGB").resize((SIZE, SIZE)))) / 255
    inputs = ((pixels - torch.tensor(backbone.mean)) / torch.tensor(backbone.std)).permute(2, 0, 1)[None]
    with torch.autocast("cpu", torch.bfloat16):
        return backbone(inputs)[0].flatten(1).T.float().numpy()


def annotated(cub: Path, backbone: TimmBackbone) -> tuple[np.ndarray, ...]:
    """Patches, whether each is on a bird, and its species."""
    files, boxes, parts = (
        pd.read_csv(cub / name, sep=" ", header=None, index_col=0)
        for name in ("images.txt", "bounding_boxes.txt", "parts/part_locs.txt")
    )
    rows = []
    for number, name in files[1].head(MOST_IMAGES).items():
        image, (corner, sides) = Image.open(cub / "images" / name), boxes.loc[number].to_numpy().reshape(2, 2)
        low, high = np.maximum(corner - MARGIN * sides, 0), np.minimum(corner + (1 + MARGIN) * sides, image.size)
        features, cell = patches(backbone, image.crop((*low, *high))), (high - low) / CELLS
        starts = low + cell * np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T
        is_outside = ((starts + cell < corner) | (starts > corner + sides)).any(1)
        points = parts.loc[number].pipe(lambda of_image: of_image[of_image[4] == 1])[[2, 3]]
        columns, lines = ((points.to_numpy() - low) // cell).clip(0, CELLS - 1).astype(int).T
        species = Path(name).parent.name
        rows += [(patch, False, species) for patch in features[is_outside]]
        rows += [(patch, True, species) for patch in features[lines * CELLS + columns]]
    return tuple(map(np.array, zip(*rows, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cub", type=Path)
    parser.add_argument("images", type=Path, help="class folders")
    parser.add_argument("masks", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth image")
    arguments = parser.parse_args()
    dino = TimmBackbone("vit_small_patch14_dinov2.lvd142m", SIZE, download=True).eval()
    features, is_bird, species = annotated(arguments.cub, dino)
    model = LogisticRegression(C=0.01, class_weight="balanced", max_iter=500)
    is_right = cross_val_predict(model, features, is_bird, groups=species, cv=LeaveOneGroupOut()) == is_bird
    print(
        f"Right at {is_right[is_bird].mean():.1%} of the parts, and {is_right[~is_bird].mean():.1%} outside the boxes."
    )
    model.fit(features, is_bird)
    for file in sorted(arguments.images.glob("*/*"))[:: arguments.every]:
        image, target = Image.open(file), (arguments.masks / file.relative_to(arguments.images)).with_suffix(".png")
        logits = model.decision_function(patches(dino, image)).reshape(CELLS, CELLS).astype("float32")
        target.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.array(Image.fromarray(logits).resize(image.size)) > 0).save(target)
