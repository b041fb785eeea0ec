"""How the IoU depends on the region compared. It needs an output folder with each task's checkpoint, and its images.

It scores a method's first seed on each map's top 5%, as the `iou` column does, on the box that ProtoPNet draws around
that 5%, and on the top quarter. A cell is the mean over every old task at every later step, with its chance level.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from measuring import print_header, print_row
from torch import Tensor

from cil_bench.commands.explain.find_model import choose
from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.data.trial_stream import stream_of
from cil_bench.evaluation.iou import GRID, Overlap, bounded, overlap, top_masks
from cil_bench.predicting.find_model import WantedModel
from cil_bench.predicting.learners import stored_learner
from cil_bench.spec.catalogue import Catalogue
from cil_bench.training.learner import Learner

BATCH_SIZE = 64


def between_ends(is_set: Tensor) -> Tensor:
    """Returns masks that are true from the first to the last true place along the last axis."""
    from_first = is_set.cumsum(-1) > 0
    up_to_last = is_set.flip(-1).cumsum(-1).flip(-1) > 0
    return from_first & up_to_last


def box_masks(maps: Tensor) -> Tensor:
    """Returns masks of the smallest upright box that holds each map's top 5%."""
    masks = top_masks(maps).unflatten(2, (GRID, GRID))
    rows = between_ends(masks.any(3))
    columns = between_ends(masks.any(2))
    return (rows[..., :, None] & columns[..., None, :]).flatten(2)


REGIONS = {"Top 5%": top_masks, "Its box": box_masks, "Top quarter": partial(top_masks, share=0.25)}


def own_class_maps(learner: Learner, pixels: Tensor, labels: Tensor) -> Tensor:
    """Returns each image's similarities to the prototypes of its own class."""
    maps = []
    for rows in torch.arange(len(labels)).split(BATCH_SIZE):
        similarities = learner.network(to_images(pixels[rows], Draws())).similarities
        maps.append(bounded(similarities[torch.arange(len(rows)), labels[rows]].float()))
    return torch.cat(maps)


def cell(overlaps: list[Overlap]) -> str:
    iou = fmean(found.iou for found in overlaps)
    chance = fmean(found.chance for found in overlaps)
    return f"{iou:.3f} ({chance:.3f})"


@torch.no_grad()
def measure(folder: Path, wanted: WantedModel) -> None:
    catalogue = Catalogue.installed()
    last = choose(folder, wanted, catalogue)
    stream = stream_of(last.trial)
    old_tasks = [stream.images(task, "test") for task in range(last.after_task - 1)]
    first_maps = []
    overlaps = {title: [] for title in REGIONS}
    for step in range(1, last.after_task + 1):
        learner = stored_learner(replace(last, after_task=step), catalogue, torch.device("cpu"))
        for task, images in enumerate(old_tasks[:step]):
            maps = own_class_maps(learner, images.pixels(torch.arange(len(images))), images.labels)
            if task == len(first_maps):
                first_maps.append(maps)
                continue
            for title, region in REGIONS.items():
                overlaps[title].append(overlap(first_maps[task], maps, images.labels, region))
    print_row(last.row.title, *map(cell, overlaps.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--setting")
    arguments = parser.parse_args()
    print_header(["Method", *REGIONS])
    for label in arguments.methods:
        measure(arguments.folder, WantedModel(arguments.setting, label))
