"""What planning must know about timm's models. Importing timm takes seconds, so it comes from a stored table."""

import json
import re
from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("timm_sizes.json")
"""Each architecture's tags and their image sizes, with the default tag first. `scripts/timm_sizes.py` writes it."""

_CONVOLUTIONAL = re.compile(
    r"(test_|tf_|legacy_|wide_|dm_|nf_)?"
    r"((se|eca|gc|sk|csp|lambda_)?res(net|next|nest|2net)|convnext|convmixer|(cs3|csp)?darknet|densenet|dla|dpn"
    r"|efficientnet|ghostnet|hrnet|inception|mixnet|mnasnet|mobilenet(v|_)|nfnet|regnet|repvgg|rexnet|senet|vgg|xception)"
)


def tags_of(name: str) -> list[str]:
    """The full names of the pretrained weights that timm has for this architecture."""
    architecture = name.partition(".")[0]
    return [f"{architecture}.{tag}" for tag in _sizes().get(architecture, {}) if tag]


def all_names() -> list[str]:
    return [name for architecture in _sizes() for name in (architecture, *tags_of(architecture))]


def weights_size(name: str) -> int | None:
    """The side of the images that these weights were trained on. `None` for a name that the table lacks."""
    architecture, _, tag = name.partition(".")
    by_tag = _sizes().get(architecture, {})
    return by_tag.get(tag) if tag else next(iter(by_tag.values()), None)


def is_convolutional(name: str) -> bool:
    """Whether the name is of a family that is known to have no transformer blocks."""
    return bool(_CONVOLUTIONAL.match(name))


@cache
def _sizes() -> dict[str, dict[str, int]]:
    return json.loads(TABLE.read_bytes())
