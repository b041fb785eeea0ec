"""Every recipe, as an entry of `methods` that runs on the tests' images."""

import torch
from timm.models import VisionTransformer, register_model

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


def entry(recipe):
    """On a transformer if a part names layers, which only those for transformers do."""
    catalogue = Catalogue.installed()
    parts = [catalogue.parts[name](**options) for name, options in catalogue.recipe(recipe).parts.items()]
    backbone = {"backbone": {"name": "vit_micro", "frozen": []}} if any(part.layers() for part in parts) else {}
    return {"use": recipe, **backbone}


def entries():
    return [entry(recipe) for recipe in RECIPES]
