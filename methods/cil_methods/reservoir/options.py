"""The names and options of the parts that replay from a reservoir."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, NonNegativeFloat

from cil_bench.plugin import PartOptions
from cil_methods.classification.options import (
    CROSS_ENTROPY,
    CrossEntropyOptions,
    UprightOptions,
    objection_to_old_classes,
)
from cil_methods.frozen.options import SCORER
from cil_methods.rehearsal.options import MemoryOptions

_BYTES_OF_A_LOGIT = 4


class ReservoirOptions(MemoryOptions, UprightOptions):
    """The base of the parts that store images while they train. `batch_size` is that of a replayed batch."""

    version = 2
    first_task_loss = False

    batch_size: Annotated[int, Field(ge=2)] | None = None  # by default the training batch's, as in Mammoth


class DarkReplayOptions(ReservoirOptions):
    """DER++: replays a reservoir's images against the logits that they had when stored, and against their labels."""

    name = "dark_replay"
    implementation = "cil_methods.reservoir.derpp:DarkReplay"
    step_cost = 2
    needs_disjoint_tasks = False
    task_passes = 0

    logit_weight: NonNegativeFloat = 0.3  # Mammoth's alpha, for CIFAR-100
    label_weight: NonNegativeFloat = 0.5  # its beta

    def bytes_beside_image(self, classes: int) -> int:
        return _BYTES_OF_A_LOGIT * classes


class AsymmetricReplayOptions(ReservoirOptions):
    """ER-ACE: new images compete only among their batch's classes, and a reservoir's images among all."""

    name = "asymmetric_replay"
    implementation = "cil_methods.reservoir.er_ace:AsymmetricReplay"
    step_cost = 1
    needs_disjoint_tasks = False
    task_passes = 0

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        loss = parts.get(CrossEntropyOptions.name)
        if isinstance(loss, CrossEntropyOptions) and (loss.label_smoothing or loss.form != "softmax"):
            return "replaces cross_entropy after the first task, and has no label_smoothing or other form. Remove that."
        return super().objection(parts)


class ExperienceReplayOptions(ReservoirOptions):
    """ER: joins every batch with one from a reservoir."""

    name = "experience_replay"
    implementation = "cil_methods.reservoir.experience_replay:ExperienceReplay"
    step_cost = 1
    needs_disjoint_tasks = False
    task_passes = 0
    needs = (CROSS_ENTROPY,)

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        return super().objection(parts) or objection_to_old_classes(parts)


class DualMemoryOptions(ExperienceReplayOptions):
    """CLS-ER: experience replay, with a quick and a slow moving average of the network. The slow one predicts."""

    name = "dual_memory"
    implementation = "cil_methods.reservoir.cls_er:DualMemory"
    step_cost = 2
    needs_disjoint_tasks = False
    task_passes = 0
    version = 1

    # All as in its authors' code for CIFAR-10 with 500 stored images. A rate is the share of the steps that update.
    weight: NonNegativeFloat = 0.15
    decay: Annotated[float, Field(ge=0, lt=1)] = 0.999
    stable_rate: Annotated[float, Field(gt=0, le=1)] = 0.1
    plastic_rate: Annotated[float, Field(gt=0, le=1)] = 0.9

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        for name, part in parts.items():
            if part.role == SCORER or part.fits:
                return f"predicts by an average of the network, which {name} does not know of. Drop one of them."
        return super().objection(parts)


PARTS = (DarkReplayOptions, AsymmetricReplayOptions, ExperienceReplayOptions, DualMemoryOptions)
