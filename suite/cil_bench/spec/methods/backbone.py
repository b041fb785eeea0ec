"""Works out one method's backbone, and refuses those on which its row would mean nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from cil_bench.base.wording import first_few
from cil_bench.plugin import PROTOTYPES, HeadOptions, PartOptions, TextHeadOptions
from cil_bench.spec import timm_models
from cil_bench.spec.built_in_backbones import BUILT_IN_BACKBONES, MLP
from cil_bench.spec.reading.checking import Layer, checked
from cil_bench.spec.reading.document import Document
from cil_bench.spec.reading.overriding import asks_for_weights, without_shape_of_mlp
from cil_bench.spec.schema import GREY_DATASETS, Backbone
from cil_bench.spec.training import Train

_MOST_TAGS_SHOWN = 12
_DEFAULT_HIDDEN = [400, 400]


def resolve_backbone(
    layers: Sequence[Layer], head: HeadOptions, parts: Mapping[str, PartOptions], dataset: str, document: Document
) -> Backbone:
    """Returns the backbone that the layers describe, pooled as this head and these parts need it."""
    layers = _without_superseded_pretrained(layers)
    backbone = checked(Backbone, _with_shape_of_mlp(layers, dataset), document)
    backbone = _with_weights_file(backbone, layers, document)
    states_pool = "pool" in backbone.model_fields_set
    reads_positions = any(part.reads_positions for part in parts.values())
    if PROTOTYPES in head.provides or (reads_positions and not states_pool):
        # These read the feature map, which the model's own pooling would reduce to one position.
        return backbone.model_copy(update={"pool": "mean"})
    return backbone


def _without_superseded_pretrained(layers: Sequence[Layer]) -> list[Layer]:
    """Lets a method's own tag bring its weights, though the spec's backbone has none."""
    kept: list[Layer] = []
    for index, (at, values) in enumerate(layers):
        is_superseded = "name" in values and any(asks_for_weights(values, later) for _, later in layers[index + 1 :])
        kept.append((at, {key: value for key, value in values.items() if key != "pretrained" or not is_superseded}))
    return kept


def _with_shape_of_mlp(layers: Sequence[Layer], dataset: str) -> list[Layer]:
    """Adds the defaults of a perceptron, or else drops the shape that went with one that a later layer replaces."""
    names = [values["name"] for _, values in layers if "name" in values]
    if names[-1:] == [MLP]:
        first_at, _ = layers[0]
        return [(first_at, {"hidden": _DEFAULT_HIDDEN, "grey": dataset in GREY_DATASETS}), *layers]
    return [(at, without_shape_of_mlp(values)) for at, values in layers]


def backbone_problem(backbone: Backbone, parts: Mapping[str, PartOptions], train: Train) -> str | None:
    """Says why this method cannot give a meaningful row on this backbone, with the fix, or returns `None`."""
    for name, part in parts.items():
        if part.needs_transformer and timm_models.is_convolutional(backbone.name):
            problem = f"{name} works on a transformer's blocks, and {backbone.name} is a convolutional network."
            return f"{problem} Use one such as `backbone: vit_small_patch16_224.augreg_in21k_ft_in1k`."
        if part.reads_positions and backbone.name == MLP:
            return f"{name} reads positions in a feature map, and the {MLP} has none. Use a backbone such as resnet20."
    # A tag or a file of weights sets `pretrained`, so this is a timm model that has random weights by default.
    is_untagged = backbone.name not in BUILT_IN_BACKBONES and "pretrained" not in backbone.model_fields_set
    if is_untagged and _freezes(backbone, parts, train):
        return _random_weights_problem(backbone.name)
    return None


def text_tower_problem(backbone: Backbone, head: HeadOptions, of_entry: Mapping[str, Any]) -> str | None:
    """Says why the backbone has no text tower for a head that needs one, with the fix, or returns `None`.

    Random texts serve only to test a method's code, so its own entry must ask for random weights.
    """
    wants_random_weights = "pretrained" in of_entry and not backbone.pretrained
    if not isinstance(head, TextHeadOptions) or wants_random_weights:
        return None
    problem = f"the {head.name} head compares images with their classes' names"
    if not backbone.pretrained or not timm_models.is_clip_with_text_tower(backbone.name):
        fix = "Use a CLIP that was not fine-tuned, such as `backbone: vit_base_patch16_clip_224.openai`."
        return f"{problem}, and {backbone.name} has no text tower. {fix}"
    if backbone.weights:
        return f"{problem}, and the text tower that goes with a file's weights is unknown. Remove backbone.weights."
    if backbone.pool != "model":
        return f"{problem} through CLIP's own embedding. Remove backbone.pool."
    return None


def _freezes(backbone: Backbone, parts: Mapping[str, PartOptions], train: Train) -> bool:
    """Tells whether the method counts on weights that it leaves as they are."""
    would_not_train = any(part.prevents_training(pretrained=True) for part in parts.values())
    return bool(backbone.frozen) or train.lr_scale.get("backbone") == 0 or would_not_train


def _random_weights_problem(name: str) -> str:
    problem = f"this method freezes its backbone, and {name} has random weights, as its name has no tag."
    tagged = timm_models.tags_of(name)
    choice = "Name a file as backbone.weights."
    if tagged:
        choice = f"Name pretrained weights: {first_few(tagged, _MOST_TAGS_SHOWN)}."
    return f"{problem} {choice} To start from random weights, set backbone.pretrained: false."


def _with_weights_file(backbone: Backbone, layers: Sequence[Layer], document: Document) -> Backbone:
    """Checks that a pretrained backbone has weights, and makes the path of its `weights` file absolute."""
    if not backbone.weights:
        if backbone.name in BUILT_IN_BACKBONES and backbone.pretrained:
            fix = "Set pretrained: false, or name a timm model or a `weights` file."
            last_at, _ = layers[-1]
            raise document.error(last_at, f"{backbone.name} has no pretrained weights. {fix}")
        return backbone
    if not backbone.pretrained:
        # One method can then train from scratch beside others that use the spec's file.
        return backbone.model_copy(update={"weights": None})
    stated_at = [at for at, values in layers if "weights" in values]
    key = (*stated_at[-1], "weights")
    file = document.path(key, backbone.weights)
    if not file.is_file():
        raise document.error(key, f"there is no file {file}. A relative path is relative to the spec.")
    return backbone.model_copy(update={"weights": str(file)})
