"""Runs one stored model over the located test images, and averages the measures over its prototypes."""

import torch
from torch import Tensor

from cil_bench.commands.object_parts.locations import LocatedImages
from cil_bench.evaluation import object_parts
from cil_bench.networks.network import Network
from cil_bench.predicting.find_model import ChosenModel
from cil_bench.predicting.learners import stored_learner
from cil_bench.spec.catalogue import Catalogue

_BATCH_IMAGES = 32


@torch.no_grad()
def measure(chosen: ChosenModel, catalogue: Catalogue, located: LocatedImages) -> dict[str, float]:
    """Returns the measures by name. A chance level holds each image's peaks against another image's parts."""
    network = stored_learner(chosen, catalogue, torch.device("cpu")).network
    generator = torch.Generator().manual_seed(0)
    consistent, consistent_by_chance, stable = [], [], []
    on_parts, shared_peaks = [], []
    scores, corners, all_locations = [], [], []
    for label, name in enumerate(chosen.class_names):
        images, locations = located.of_class(name, chosen.trial.framing)
        noisy = images + network.encoder.std * object_parts.noise_like(images, generator)
        maps = _similarities(network, images)

        # Consistency and stability are of a class's own prototypes, on its own images.
        peaks = object_parts.peaks(maps[:, label])
        near = object_parts.parts_near(peaks, locations)
        near_by_chance = object_parts.parts_near(peaks.roll(1, 0), locations)
        near_under_noise = object_parts.parts_near(
            object_parts.peaks(_similarities(network, noisy)[:, label]), locations
        )
        consistent.append(object_parts.is_consistent(near, locations))
        consistent_by_chance.append(object_parts.is_consistent(near_by_chance, locations))
        stable.append(object_parts.stability(near, near_under_noise))
        on_parts.append(object_parts.on_parts(near))
        shared_peaks.append(object_parts.shared_peaks(peaks))

        # Purity is of every prototype, on its best images of any class.
        scores.append(maps.flatten(1, 2).amax((2, 3)))
        corners.append(object_parts.patch_corners(maps.flatten(1, 2)))
        all_locations.append(locations)

    best = object_parts.best_images(torch.cat(scores))
    best_corners = torch.cat(corners)[best, torch.arange(best.shape[1])]
    best_locations = torch.cat(all_locations)[best]
    by_prototype = {
        "consistency": torch.cat(consistent),
        "consistency_chance": torch.cat(consistent_by_chance),
        "stability": torch.cat(stable),
        "purity": object_parts.purity(best_corners, best_locations, located.kinds),
        "purity_chance": object_parts.purity(best_corners.roll(1, 0), best_locations, located.kinds),
        "on_parts": torch.cat(on_parts),
        "shared_peaks": torch.cat(shared_peaks),
    }
    return {name: float(values.double().mean()) for name, values in by_prototype.items()}


def _similarities(network: Network, images: Tensor) -> Tensor:
    return torch.cat([network(batch).similarities for batch in images.split(_BATCH_IMAGES)])
