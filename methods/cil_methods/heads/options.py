"""The names and options of the heads, and the capabilities that parts can ask of a head through `needs`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from cil_bench.plugin import PROTOTYPES, HeadOptions, PartOptions, TextHeadOptions
from cil_methods.frozen.options import SCORER

CLASS_WEIGHTS = "a classifier of embeddings"
LINEAR_LOGITS = "logits that are linear in the embedding"
HELD_WEIGHTS = "a record of the shared weights"
COSINES = "cosine logits"
EXPANSION = "an encoder for each task"
WIDENING = "a classifier that widens with every task"
STAGE_COPIES = "a copy of the last stage for each task"
TEXT_LOGITS = "logits from the classes' names"
MATCHED_PATCHES = "prototypes of patches"
BANKED_PATCHES = "prototypes in the backbone's own features"
AVERAGED_PATCHES = "prototypes that are averages of patches"

Share = Annotated[float, Field(gt=0, le=1)]

# ICICLE's paper slows its pretrained backbone. One that starts from scratch needs the full rate.
_SLOW_BACKBONE = {"lr_scale": {"backbone": 0.1}}


def objection_to_held_weights(parts: Mapping[str, PartOptions]) -> str | None:
    """Objects for a part that trains new weights in each task, which a penalty would take for the last task's."""
    holding = [name for name, part in parts.items() if HELD_WEIGHTS in part.provides]
    return f"trains new weights in each task, so {holding[0]} has none to hold. Drop it." if holding else None


class LinearOptions(HeadOptions):
    """A linear layer on the averaged feature map."""

    name = "linear"
    implementation = "cil_methods.heads.embedding:LinearHead"
    needs_disjoint_tasks = False
    averages_map = True
    provides: ClassVar[tuple[str, ...]] = (CLASS_WEIGHTS, LINEAR_LOGITS)
    parts: ClassVar[tuple[str, ...]] = ("cross_entropy",)

    bias: bool = True
    # `uniform` is torch's own start. `normal` is timm's, with a deviation of 0.02 and no bias.
    initial_weights: Literal["uniform", "normal", "zeros"] = "uniform"


class BottleneckOptions(LinearOptions):
    """AdaGauss: a linear layer on a narrower embedding, whose covariances have full rank on few images."""

    name = "bottleneck"
    implementation = "cil_methods.heads.embedding:BottleneckHead"

    width: PositiveInt = 64  # AdaGauss's code


class NormalisedOptions(HeadOptions):
    """GDumb's: a linear layer on the averaged feature map, whose logits pass through batch norm."""

    name = "normalised"
    implementation = "cil_methods.heads.embedding:NormalisedHead"
    needs_disjoint_tasks = False
    averages_map = True
    parts = ("cross_entropy",)


class ExpandingOptions(LinearOptions):
    """DER: a linear layer on the embeddings of one encoder for each task. Only the newest encoder trains."""

    name = "expanding"
    implementation = "cil_methods.heads.expanding:ExpandingHead"
    version = 2
    provides: ClassVar[tuple[str, ...]] = (EXPANSION, LINEAR_LOGITS)

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        for name, part in parts.items():
            if part.uses_teacher or part.role == SCORER or HELD_WEIGHTS in part.provides:
                return f"changes the embeddings' size with every task, which {name} cannot follow. Drop it."
        return None


class WideningOptions(ExpandingOptions):
    """MEMO: a linear layer on the embeddings of one last stage for each task. All tasks share the earlier stages."""

    name = "widening"
    implementation = "cil_methods.heads.expanding:WideningHead"
    version = 1
    provides = (EXPANSION, LINEAR_LOGITS, WIDENING)
    parts = ("cross_entropy", "stage_copies")

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        if not any(STAGE_COPIES in part.provides for part in parts.values()):
            return "reads one more embedding with every task, which only stage_copies gives. Keep that part."
        return super().objection(parts)


class TextOptions(TextHeadOptions):
    """CLIP: the cosine between an image and each class's name, times CLIP's own scale."""

    name = "text"
    implementation = "cil_methods.heads.text:TextHead"
    needs_disjoint_tasks = False
    averages_map = True
    provides = (TEXT_LOGITS,)
    parts = ("cross_entropy",)

    # RAPF sends the image's embedding through one more linear layer, which starts at random.
    adapter: bool = False

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        if self.adapter and any(part.prevents_training(pretrained=True) for part in parts.values()):
            return "has a random adapter, which this method would never train. Set `adapter: false`."
        for name, part in parts.items():
            if not self.adapter and TEXT_LOGITS in part.needs and not part.prevents_training(pretrained=True):
                return f"has nothing that {name} could train. Set `adapter: true`."
        return None


class CosineOptions(HeadOptions):
    """The cosine between the averaged feature map and each class's weights, times a learned scale."""

    name = "cosine"
    implementation = "cil_methods.heads.embedding:CosineHead"
    needs_disjoint_tasks = False
    averages_map = True
    provides = (CLASS_WEIGHTS, COSINES)
    parts: ClassVar[tuple[str, ...]] = ("cross_entropy",)

    initial_scale: PositiveFloat = 10.0
    scale: Literal["learned", "per_task", "fixed"] = "learned"


class ProxiesOptions(CosineOptions):
    """PODNet: several weight vectors for a class, whose cosines are averaged with the nearest counting most."""

    name = "proxies"
    implementation = "cil_methods.heads.embedding:ProxiesHead"
    parts = ("neighbourhood_loss",)

    initial_scale: PositiveFloat = 1.0
    proxies_per_class: PositiveInt = 10  # PODNet's paper


class ReservedOptions(HeadOptions):
    """Mammoth's: a linear layer that has outputs for later classes from the start, and trains them to lose."""

    name = "reserved"
    implementation = "cil_methods.heads.reserved:ReservedHead"
    needs_disjoint_tasks = False
    averages_map = True
    parts = ("cross_entropy",)

    outputs: Annotated[int, Field(gt=0, le=100_000)] = 100
    # Without this, the later classes' outputs stay out of the loss, though a penalty on weights holds them too.
    trains_unseen: bool = True

    def caution(self, tasks: Sequence[Sequence[int]], parts: Mapping[str, PartOptions]) -> str | None:
        classes = sum(map(len, tasks))
        return f"The head reserves {self.outputs} outputs for {classes} classes." if classes != self.outputs else None


class PatchMatchingOptions(HeadOptions):
    """The options of every head that matches patches with prototypes."""

    provides = (PROTOTYPES, MATCHED_PATCHES)
    parts: ClassVar[tuple[str, ...]] = (
        "cross_entropy",
        "prototype_costs",
        "prototype_initialisation",
        "warm_up",
        "projection",
    )
    train: ClassVar = {"lr_scale": {"new_classes": 3.0, "old_classes": 0.0}}
    pretrained_train = _SLOW_BACKBONE

    prototypes_per_class: PositiveInt = 10


class AddOnOptions(PatchMatchingOptions):
    """The options of the layers that make ProtoPNet's and TesNet's patches. `depth` is the length of a patch."""

    depth: PositiveInt = 256
    # The layer norm is not in the papers. It lets prototypes learn in a few hundred steps.
    layer_norm: bool = True
    layer_norm_scale: PositiveFloat = 0.5


class ProtoPNetOptions(AddOnOptions):
    """Prototypical parts: a class's logit is the sum of its prototypes' best matches, by distance."""

    name = "protopnet"
    implementation = "cil_methods.heads.protopnet:ProtoPNetHead"


class ProtoPNetPlusOptions(PatchMatchingOptions):
    """Our variation of `protopnet` for small data sets: its patches are the backbone's features, at unit length."""

    name = "protopnet_plus"
    implementation = "cil_methods.heads.protopnet:ProtoPNetPlusHead"
    parts = (*PatchMatchingOptions.parts, "gentle_tuning")


class TesNetOptions(AddOnOptions):
    """Prototypical parts as a basis for each class: a match is a patch's length along a prototype."""

    name = "tesnet"
    implementation = "cil_methods.heads.tesnet:TesNetHead"
    parts = (*PatchMatchingOptions.parts, "subspace_costs")


class PatchBankOptions(HeadOptions):
    """Prototypical parts without an add-on: a logit is a weighted sum of real patches' matches in their best region."""

    name = "patch_bank"
    implementation = "cil_methods.heads.patch_bank:PatchBankHead"
    provides = (PROTOTYPES, BANKED_PATCHES)
    parts = ("cross_entropy", "patch_pursuit")
    pretrained_train = _SLOW_BACKBONE

    prototypes_per_class: PositiveInt = 20
    region_share: Share = 0.25
    scale: PositiveFloat = 10.0


class AveragedPartsOptions(HeadOptions):
    """A few prototypical parts a class, each an average of patches, compared in the metric of all patches seen."""

    name = "averaged_parts"
    implementation = "cil_methods.heads.averaged_parts:AveragedPartsHead"
    provides = (PROTOTYPES, AVERAGED_PATCHES)
    parts = ("cross_entropy", "part_clustering")
    pretrained_train = _SLOW_BACKBONE

    prototypes_per_class: PositiveInt = 5
    region_share: Share = 0.5


HEADS = (
    LinearOptions,
    BottleneckOptions,
    NormalisedOptions,
    CosineOptions,
    ProxiesOptions,
    ReservedOptions,
    ExpandingOptions,
    WideningOptions,
    TextOptions,
    ProtoPNetOptions,
    ProtoPNetPlusOptions,
    TesNetOptions,
    PatchBankOptions,
    AveragedPartsOptions,
)
