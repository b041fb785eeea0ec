"""The names and options of our parts that choose prototypes from patches, or replay patches."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from cil_bench.plugin import PROTOTYPES, PartOptions
from cil_methods.frozen.options import CLASS_MEANS, FITTED_HEAD
from cil_methods.heads.options import AVERAGED_PATCHES, BANKED_PATCHES, MATCHED_PATCHES, Share

PATCH_MIXTURES = "stored mixtures of patches"


class PatchPursuitOptions(PartOptions):
    """Takes as a class's prototypes the few training patches whose weighted sum is nearest its mean embedding."""

    name = "patch_pursuit"
    implementation = "cil_methods.patches.pursuit:PatchPursuit"
    first_task_loss = False
    needs = (BANKED_PATCHES,)
    provides = (FITTED_HEAD,)
    # It changes the network, so it goes before the parts that measure the network.
    order = -4

    # Of each image's patches, the longest. The short ones are mostly background.
    candidate_share: Share = 0.16


class PartClusteringOptions(PartOptions):
    """Takes as a class's prototypes the averages of clusters of its most telling patches, and whitens the metric."""

    name = "part_clustering"
    implementation = "cil_methods.patches.clustering:PartClustering"
    first_task_loss = False
    needs = (AVERAGED_PATCHES,)
    provides = (FITTED_HEAD,)
    order = PatchPursuitOptions.order

    # Added to each variance of the patches, as a multiple of their mean variance.
    shrinkage: PositiveFloat = 0.2
    # The share of the scoring metric that comes from how images vary within their class.
    within_class: Annotated[float, Field(ge=0, le=1)] = 0.5


class PatchReplayOptions(PartOptions):
    """Keeps each class as a mixture of Gaussians over patches, and trains on feature maps drawn from old classes."""

    name = "patch_replay"
    implementation = "cil_methods.patches.replay:PatchReplay"
    needs = (PROTOTYPES,)
    provides = (CLASS_MEANS, PATCH_MIXTURES)
    first_task = False

    weight: NonNegativeFloat = 1.0
    samples: PositiveInt = 16
    components: PositiveInt = 32
    spread: NonNegativeFloat = 1.0


class ReplayCalibrationOptions(PartOptions):
    """After each task, refits every prototype's weight in every class's score, on maps drawn from all classes."""

    name = "replay_calibration"
    implementation = "cil_methods.patches.replay:ReplayCalibration"
    first_task_loss = False
    needs = (MATCHED_PATCHES, PATCH_MIXTURES)
    order = 1

    maps_per_class: PositiveInt = 64
    ridge: NonNegativeFloat = 1e-3

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return "and last_layer both fit the last layer. Drop one of them." if "last_layer" in parts else None


PARTS = (PatchPursuitOptions, PartClusteringOptions, PatchReplayOptions, ReplayCalibrationOptions)
