"""Every recipe, as an entry of `methods` that runs on the tests' images."""

import torch
from timm.models import VisionTransformer, register_model
from torch import nn

from cil_bench.spec.catalogue import Catalogue

RECIPES = list(Catalogue.installed().recipes)


@register_model
def vit_micro(pretrained=False, num_classes=0, **_):
    """For images of 8 pixels and more. Its weights do not depend on how timm initialises them."""
    shape = {"img_size": 8, "patch_size": 4, "embed_dim": 16, "depth": 2, "num_heads": 2, "dynamic_img_size": True}
    with torch.random.fork_rng():
        model = VisionTransformer(num_classes=num_classes, **shape)
    for name, parameter in sorted(model.named_parameters()):
        if "norm" not in name:
            torch.nn.init.normal_(parameter, std=0.2)
    return model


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


def entry(recipe):
    """On a transformer if a part names layers, which only those for transformers do."""
    catalogue = Catalogue.installed()
    parts = [catalogue.parts[name](**options) for name, options in catalogue.recipe(recipe).parts.items()]
    backbone = {"backbone": {"name": "vit_micro", "frozen": []}} if any(part.layers() for part in parts) else {}
    return {"use": recipe, **backbone}


def entries():
    return [entry(recipe) for recipe in RECIPES]
