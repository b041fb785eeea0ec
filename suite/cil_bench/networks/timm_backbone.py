"""Wraps any timm model as a module from images to a feature map. No other module imports timm."""

import math
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cil_bench.base.errors import InputError, suggestion
from cil_bench.spec.built_in_backbones import BUILT_IN_BACKBONES

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import timm

# open_clip lists these weights as QuickGELU's. timm has no note on them, and no such tag for that architecture.
_UNLISTED_QUICK_GELU = {"vit_base_patch16_clip_quickgelu_224.dfn2b": "vit_base_patch16_clip_224.dfn2b"}


class TimmBackbone(nn.Module):
    """A timm model without its classifier. With `pool="model"`, its own embedding is a map of one position."""

    def __init__(self, name: str, image_size: int, download: bool = False, pool: str = "mean") -> None:
        super().__init__()
        self._pool = pool
        config = _config(name)
        options: dict[str, Any] = {"img_size": image_size} if config.fixed_input_size else {}
        if name in _UNLISTED_QUICK_GELU:
            options["pretrained_cfg"] = config
        elif download and config.tag == "openai":
            # timm can read open_clip's file, which has both towers. So one download serves them both.
            options["pretrained_cfg_overlay"] = {"hf_hub_filename": "open_clip_pytorch_model.bin"}
        current = current_name(name) if download else None
        if current:
            raise InputError(f"{name} is a former name in timm. Write {current}.")
        if download and not config.has_weights:
            raise InputError(f"timm has no pretrained weights for {name}. Set pretrained: false.")
        try:
            self.model = timm.create_model(name, pretrained=download, num_classes=0, **options)
        except Exception as error:
            if not download:
                raise
            raise InputError(
                f"the weights of {name} could not be fetched from the Hugging Face Hub ({type(error).__name__}). "
                "Check the connection, try another tag, name a file as backbone.weights, or set pretrained: false."
            ) from None
        self.mean = config.mean
        self.std = config.std

    def forward(self, images: Tensor) -> Tensor:
        features = self.model.forward_features(images)
        return self._embedding(features)[..., None, None] if self._pool == "model" else self._as_map(features)

    @torch.no_grad()
    def why_no_feature_map(self, probe: Tensor) -> str | None:
        """Returns the reason why no image size would give the model a feature map, or None if there is none."""
        features = self.model.forward_features(probe)
        if not isinstance(features, Tensor):
            return "its features are a list, of several scales or branches"
        has_only_summary = features.ndim == 3 and features.shape[1] <= 2 and hasattr(self.model, "cls_token")
        return "it gives out only its class token" if has_only_summary and not self._prefix_tokens else None

    @torch.no_grad()
    def pools_by_mean(self, probe: Tensor) -> bool:
        """Tells whether the model's own embedding is simply the mean of its feature map.

        A layer with weights after the pooling rules that out, whatever those weights happen to be now.
        """
        features = self.model.forward_features(probe)
        calls = []
        weighted = [
            module for module in self.model.modules() if next(module.parameters(recurse=False), None) is not None
        ]
        hooks = [module.register_forward_hook(lambda *_: calls.append(True)) for module in weighted]
        try:
            own = self._embedding(features)
            mean = self._as_map(features).mean((2, 3))
        except (RuntimeError, TypeError, ValueError):
            return False
        finally:
            for hook in hooks:
                hook.remove()
        if calls or own.shape != mean.shape:
            return False
        return bool((own - mean).norm() <= 1e-5 * mean.norm())

    @property
    def _prefix_tokens(self) -> int:
        return getattr(self.model, "num_prefix_tokens", 0)

    def _embedding(self, features: Tensor) -> Tensor:
        return self.model.forward_head(features, pre_logits=True)

    def _as_map(self, features: Tensor) -> Tensor:
        """Lays out features as (batch, channels, height, width), whether they are tokens or have channels last."""
        if not isinstance(features, Tensor):
            return self._embedding(features)[..., None, None]
        if features.ndim == 3:
            tokens = features[:, self._prefix_tokens :]
            # Some models, such as VOLO, do not declare their class token. It shows as one more than a square.
            others = tokens.shape[1] - 1
            if others > 1 and math.isqrt(others) ** 2 == others:
                tokens = tokens[:, 1:]
            return tokens.mT.unflatten(2, (math.isqrt(tokens.shape[1]), -1))
        return features.permute(0, 3, 1, 2) if getattr(self.model, "output_fmt", None) == "NHWC" else features


def read_weights(file: Path) -> dict[str, Any]:
    """Reads a file of weights, without the wrappers that timm's own training script writes."""
    return timm.models.load_state_dict(str(file), weights_only=True)


def converted(weights: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """Applies timm's conversions for the model's family, such as of position embeddings to another image size."""
    convert = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
    return convert(weights, model) if convert else weights


def native_size(name: str) -> int:
    """Returns the image size, in pixels, that the model's weights were made for."""
    return _config(name).input_size[-1]


def full_name(name: str) -> str:
    """Returns the name with the tag of its weights. If that is left out, timm's choice may change with its version."""
    config = _config(name)
    return f"{config.architecture}.{config.tag}" if config.tag else str(config.architecture)


def hub_repository(name: str) -> str:
    """Returns the repository of the Hugging Face Hub that has these weights."""
    return str(_config(name).hf_hub_id)


@cache
def imagenet_names() -> dict[str, str]:
    """Returns the first English name of each of ImageNet's 21,841 classes, by its WordNet id."""
    descriptions = timm.data.ImageNetInfo("imagenet-22k").label_descriptions(as_dict=True)
    return {wordnet_id: names.partition(",")[0] for wordnet_id, names in descriptions.items()}


def tagged_names(name: str) -> list[str]:
    """Returns the weights that a name may stand for: itself if it has a tag, and else all of its architecture."""
    return [name] if "." in name else timm.list_pretrained(f"{name}.*")


def current_name(name: str) -> str | None:
    """Returns what timm calls a model now if `name` is a former name, and otherwise None."""
    return timm.models.get_deprecated_models().get(name)


def has_quick_gelu_weights(name: str) -> bool:
    """Tells whether the tag's weights were trained with QuickGELU. Those fine-tuned from them in timm were not."""
    is_noted = any("natively QuickGELU" in note for note in _config(name).notes or ())
    return is_noted or full_name(name) in _UNLISTED_QUICK_GELU.values()


def normalisation(name: str) -> str:
    """Returns the mean and deviation that the weights expect, as a spec would write them."""
    config = _config(name)
    mean = ", ".join(f"{value:.4g}" for value in config.mean)
    std = ", ".join(f"{value:.4g}" for value in config.std)
    return f"{{mean: [{mean}], std: [{std}]}}"


def _config(name: str) -> "timm.models.PretrainedCfg":
    """Returns timm's configuration for a name, and refuses a name that timm does not know."""
    architecture = name.partition(".")[0]
    if "/" in name or ":" in name:
        fix = "Give timm's plain name, as in resnet18.a1_in1k, and other weights as a file in backbone.weights."
        raise InputError(f"'{name}' is the address of a repository. {fix}")
    if not timm.is_model(architecture):
        models = [*BUILT_IN_BACKBONES, *timm.list_models()]
        raise InputError(f"timm has no model '{architecture}'. {suggestion(name, models)}")
    try:
        config = timm.get_pretrained_cfg(_UNLISTED_QUICK_GELU.get(name, name)) or timm.models.PretrainedCfg()
    except RuntimeError:
        tagged = timm.list_pretrained(f"{architecture}.*")
        raise InputError(f"timm has no weights '{name}'. {suggestion(name, tagged)}") from None
    config.architecture = architecture
    return config
