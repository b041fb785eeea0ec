"""Answers what planning asks about timm's models from a stored table, since importing timm takes seconds."""

import json
import re
from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("timm_sizes.json")
"""`scripts/timm_sizes.py` writes this: each architecture's tags and their image sizes, with the default tag first."""

_CONVOLUTIONAL = re.compile(
    r"(test_|tf_|legacy_|wide_|dm_|nf_)?"
    r"((se|eca|gc|sk|csp|lambda_)?res(net|next|nest|2net)|convnext|convmixer|(cs3|csp)?darknet|densenet|dla|dpn"
    r"|efficientnet|ghostnet|hrnet|inception|mixnet|mnasnet|mobilenet(v|_)|nfnet|regnet|repvgg|rexnet|senet|vgg|xception)"
)


def tags_of(name: str) -> list[str]:
    """Returns the full names of the pretrained weights that timm has for this architecture."""
    architecture = name.partition(".")[0]
    return [f"{architecture}.{tag}" for tag in _sizes().get(architecture, {}) if tag]


def all_names() -> list[str]:
    """Returns every architecture's name, on its own and with each of its tags."""
    names = []
    for architecture in _sizes():
        names += [architecture, *tags_of(architecture)]
    return names


def weights_size(name: str) -> int | None:
    """Returns the side of the images that these weights were trained on, or `None` if the table lacks the name."""
    architecture, tag = _architecture_and_tag(name)
    return _sizes().get(architecture, {}).get(tag)


def _architecture_and_tag(name: str) -> tuple[str, str]:
    """Splits a name. One without a tag gets timm's default, which is the table's first."""
    architecture, _, tag = name.partition(".")
    return architecture, tag or next(iter(_sizes().get(architecture, {})), "")


def is_convolutional(name: str) -> bool:
    """Tells whether the name is of a family that is known to have no transformer blocks."""
    return bool(_CONVOLUTIONAL.match(name))


@cache
def _sizes() -> dict[str, dict[str, int]]:
    return json.loads(TABLE.read_bytes())


def is_clip_with_text_tower(name: str) -> bool:
    """Tells whether these weights are a CLIP ViT's. Once fine-tuned, they no longer fit their text tower."""
    architecture, tag = _architecture_and_tag(name)
    return architecture.startswith("vit_") and "_clip_" in architecture and "_ft_" not in tag
