"""How much of an explanation lies on the object. It needs an output folder with checkpoints, and masks.

An explanation's area is the union of the regions that `explain` outlines, for the prototypes that give 90% of the
predicted class's evidence. A mask is white on the object, and has its image's path and name, as a PNG file.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from measuring import print_header, print_row
from torch import Tensor
from torch.nn import functional

from cil_bench.commands.explain.find_model import choose
from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.data.decoding.class_arrays import squared
from cil_bench.data.decoding.image_files import open_image
from cil_bench.evaluation.explanation_size import explanation_sizes, predicted_points
from cil_bench.evaluation.iou import GRID, top_masks
from cil_bench.predicting.find_model import WantedModel
from cil_bench.predicting.learners import stored_learner
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Framing
from cil_bench.training.learner import Learner


def framed(files: list[Path], framing: Framing) -> Tensor:
    pixels = np.stack([squared(open_image(str(file)), framing) for file in files])
    return to_images(torch.from_numpy(pixels), Draws())


def explained_areas(learner: Learner, images: Tensor) -> tuple[Tensor, Tensor]:
    """(images, pixels) masks: of the whole explanation, and of its strongest prototype."""
    output = learner.network(images)
    points = predicted_points(learner.network.head, output, learner.scores(output).argmax(1))
    regions = [
        top_masks(maps.flatten(0, 1)[None, of_image.abs().topk(max(size, 1)).indices])[0]
        for maps, of_image, size in zip(output.similarities, points, explanation_sizes(points).tolist(), strict=True)
    ]
    return torch.stack([masks.any(0) for masks in regions]), torch.stack([masks[0] for masks in regions])


def share_on(areas: Tensor, objects: Tensor) -> float:
    return float(((areas * objects).sum(1) / areas.sum(1)).mean())


@torch.no_grad()
def measure(folder: Path, wanted: WantedModel, images: list[Path], masks: list[Path]) -> None:
    catalogue = Catalogue.installed()
    chosen = choose(folder, wanted, catalogue)
    learner, framing = stored_learner(chosen, catalogue, torch.device("cpu")), chosen.trial.framing
    batches = [explained_areas(learner, framed(images[n : n + 32], framing)) for n in range(0, len(images), 32)]
    whole, strongest = map(torch.cat, zip(*batches, strict=True))
    objects = functional.adaptive_avg_pool2d(framed(masks, framing)[:, 0], GRID).flatten(1)
    # Objects favour the centre, so a region that never moved would score more than their share of the image.
    chance = share_on(whole, objects.roll(len(objects) // 2, 0))
    shares = whole.float().mean(), share_on(whole, objects), chance, share_on(strongest, objects), objects.mean()
    print_row(chosen.row.title, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("images", type=Path, help="class folders of test images; those that have a mask are used")
    parser.add_argument("masks", type=Path)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--setting")
    arguments = parser.parse_args()
    paths = {file: file.relative_to(arguments.images).with_suffix(".png") for file in arguments.images.glob("*/*")}
    pairs = {file: arguments.masks / path for file, path in sorted(paths.items()) if (arguments.masks / path).exists()}
    print(f"{len(pairs)} images\n")
    print_header(["Method", "Area", "On the object", "On another image's", "Strongest prototype", "The object's area"])
    for label in arguments.methods:
        measure(arguments.folder, WantedModel(arguments.setting, label), list(pairs), list(pairs.values()))
