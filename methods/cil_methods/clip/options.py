"""The names and options of the parts that work with the `text` head."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from cil_bench.plugin import PartOptions
from cil_methods.classification.options import CrossEntropyOptions
from cil_methods.heads.options import TEXT_LOGITS


class ZeroShotOptions(PartOptions):
    """Trains nothing, and looks at no training image."""

    name = "zero_shot"
    implementation = "cil_methods.frozen.freezing:NoTraining"
    needs = (TEXT_LOGITS,)
    needs_disjoint_tasks = False
    task_passes = 0
    takes_mixed_images = True
    first_task_loss = False
    order = 1

    def prevents_training(self, pretrained: bool) -> bool:
        return True

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        idle = [name for name, part in parts.items() if part.uses_teacher or part.memory_budget() or part.layers()]
        return f"leaves {idle[0]} nothing to do. Use `without: [{self.name}]`." if idle else None


class TextGuidedReplayOptions(PartOptions):
    """RAPF: replays old classes from Gaussians, and keeps them from new classes that have similar names."""

    name = "text_guided_replay"
    implementation = "cil_methods.clip.rapf:TextGuidedReplay"
    needs = (TEXT_LOGITS,)
    first_task_loss = False

    # All as in RAPF's code for CIFAR-100.
    classes_per_step: PositiveInt = 2
    samples: Annotated[int, Field(gt=0, le=10_000)] = 20
    threshold: NonNegativeFloat = 0.55
    margin: NonNegativeFloat = 0.1

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        if parts.get(CrossEntropyOptions.name) != CrossEntropyOptions(classes="seen"):
            return "has a plain cross-entropy over all classes seen. Give cross_entropy `classes: seen` alone."
        adapting = [name for name, part in parts.items() if part.layers()]
        return f"needs embeddings that stay as they are, and {adapting[0]} changes them." if adapting else None


class ParameterFusionOptions(PartOptions):
    """RAPF: after a task, the head's adapter keeps its largest changes, and takes back some of the others."""

    name = "parameter_fusion"
    implementation = "cil_methods.clip.rapf:ParameterFusion"
    needs = (TEXT_LOGITS,)
    task_passes = 0
    takes_mixed_images = True
    fits = ("shared",)
    first_task = False

    least_share: Annotated[float, Field(ge=0, le=1)] = 0.6  # `mix_bias` in RAPF's code


PARTS = (ZeroShotOptions, TextGuidedReplayOptions, ParameterFusionOptions)
