"""Every recipe, as an entry of `methods` that runs on the tests' images."""

import torch
from timm.models import VisionTransformer, register_model
from torch import nn

from cil_bench.spec.catalogue import Catalogue

RECIPES = list(Catalogue.installed().recipes)
# The slow tests leave out these, whose head and parts another recipe has too. The golden test runs them all.
_WITHIN_OTHERS = {"icicle_code", "icicle_paper", "feature_drift", "semantic_drift", "pass", "lwf", "simplecil", "ridge"}
DISTINCT_RECIPES = [name for name in RECIPES if name not in _WITHIN_OTHERS]
# The three parts of ICICLE's paper, on a head that learns within the tests' few steps.
ICICLE_PARTS = {
    "interpretability_regulariser": {"weight": 0.01, "target": "similarities"},
    "prototype_initialisation": {"start": "proximity"},
    "bias_compensation": {},
}
ICICLE_ON_PROTOPNET = {"use": "icicle_plus", "head": "protopnet", "parts": ICICLE_PARTS}


@register_model
def vit_micro(pretrained=False, num_classes=0, depth=2, **_):
    """For images of 8 pixels and more. Its weights do not depend on how timm initialises them."""
    shape = {"img_size": 8, "patch_size": 4, "embed_dim": 16, "depth": depth, "num_heads": 2, "dynamic_img_size": True}
    with torch.random.fork_rng():
        model = VisionTransformer(num_classes=num_classes, **shape)
    for name, parameter in sorted(model.named_parameters()):
        if "norm" not in name:
            torch.nn.init.normal_(parameter, std=0.2)
    return model


@register_model
def vit_micro5(**_):
    """As deep as the prompts reach by default."""
    return vit_micro(depth=5)


class Smooth(nn.Sequential):
    """A convolutional network with batch norm and no ReLU, where rounding would tip two runs apart."""

    def __init__(self):
        super().__init__(nn.Conv2d(3, 8, 5, 4, 1, bias=False), nn.BatchNorm2d(8), nn.SiLU(), nn.Conv2d(8, 512, 2))
        for parameter in self.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)

    forward_features = nn.Sequential.forward

    def forward_head(self, features, pre_logits):
        return features.mean((2, 3))


@register_model
def smooth_micro(**_):
    """It turns images of 32 pixels into a map of 7×7×512, as the authors of ICICLE and PASS have theirs."""
    return Smooth()


class Staged(nn.Sequential):
    """Like `Smooth`, with a ResNet's names."""

    def __init__(self):
        super().__init__()
        for name, inputs, stride in (("layer1", 3, 1), ("layer2", 8, 2)):
            stage = nn.Conv2d(inputs, 8, 3, stride, 1, bias=False), nn.BatchNorm2d(8), nn.SiLU()
            self.add_module(name, nn.Sequential(*stage))

    forward_features = nn.Sequential.forward
    forward_head = Smooth.forward_head


@register_model
def staged_micro(**_):
    return Staged()


SMALL = {
    "prompt_pool": {"size": 4, "chosen": 2, "length": 2},
    "dual_prompts": {"general_blocks": [0], "expert_blocks": [1]},
    "composed_prompts": {"blocks": [0, 1], "components_per_task": 2},
    "interference_free": {"rank": 2},
    "bottleneck_adapters": {"width": 4},
    "head_alignment": {"epochs": 2, "samples": 8},
    "bias_correction": {"epochs": 2},
    "dark_replay": {"per_class": 2},
    "asymmetric_replay": {"per_class": 2},
}


def entry(recipe):
    """On a transformer if a part names the layers of one."""
    catalogue = Catalogue.installed()
    parts = {name: catalogue.parts[name](**options) for name, options in catalogue.recipe(recipe).parts.items()}
    needs_transformer = any("attn" in layer or "blocks" in layer for part in parts.values() for layer in part.layers())
    backbone = {"backbone": {"name": "vit_micro", "frozen": [], "pretrained": False}} if needs_transformer else {}
    if catalogue.recipe(recipe).head.get("name") == "text":
        backbone = {"backbone": {"name": "resnet8", "pretrained": False}}
    small = {name: SMALL[name] for name in parts if name in SMALL}
    return {"use": recipe, **backbone, **({"parts": small} if small else {})}


def entries():
    return [entry(recipe) for recipe in DISTINCT_RECIPES]
