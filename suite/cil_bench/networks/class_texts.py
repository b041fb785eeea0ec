"""Reads the embeddings of class names that `text_tower.py` has stored. A worker thus needs no text tower."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn import functional

from cil_bench.base.hashing import derive_seed
from cil_bench.networks.head import ClassTexts

_UNTRAINED_WIDTH = 16
# CLIP's training starts from a temperature of 0.07.
_UNTRAINED_SCALE = 1 / 0.07


def stored_texts(file: Path, class_names: Sequence[str]) -> ClassTexts:
    """Returns the texts of these classes, in this order."""
    stored = torch.load(file, weights_only=True)
    row_of = {name: row for row, name in enumerate(stored["classes"])}
    embeddings = stored["embeddings"][[row_of[name] for name in class_names]]
    return ClassTexts(embeddings, stored["projection"], stored["logit_scale"])


def untrained_texts(class_names: Sequence[str], templates: int, channels: int) -> ClassTexts:
    """Returns random texts for a backbone with random weights. Each depends on its class's name alone."""

    def random(purpose: str, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=torch.Generator().manual_seed(derive_seed(0, purpose)))

    embeddings = torch.stack([random(f"text of {name}", templates, _UNTRAINED_WIDTH) for name in class_names])
    projection = random("projection", channels, _UNTRAINED_WIDTH) / channels**0.5
    return ClassTexts(functional.normalize(embeddings, dim=2), projection, _UNTRAINED_SCALE)
