"""Embeds sentences with the text tower that belongs to a CLIP of timm's. No other module imports open_clip."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import open_clip
import torch
from torch import Tensor

from cil_bench.base.errors import InputError
from cil_bench.networks.timm_backbone import hub_repository

_SENTENCES_AT_ONCE = 64


@torch.no_grad()
def save_texts(backbone: str, sentences: Mapping[str, Sequence[str]], file: Path) -> None:
    """Embeds each class's `sentences`, and writes what `class_texts.stored_texts` reads."""
    address = open_clip_address(backbone)
    try:
        model = open_clip.create_model(address, require_pretrained=True).eval()
        tokenizer = open_clip.get_tokenizer(address)
    except Exception as error:
        problem = f"open_clip could not load the text tower of {backbone} from {address} ({type(error).__name__})."
        raise InputError(f"{problem} Check the connection, or try another tag.") from None
    projection = getattr(model.visual, "proj", None)
    if not isinstance(projection, Tensor):
        raise InputError(f"the image tower of {backbone} does not end in CLIP's own projection. Use a CLIP ViT.")

    tokens = tokenizer([sentence for of_class in sentences.values() for sentence in of_class])
    embeddings = torch.cat([model.encode_text(batch, normalize=True) for batch in tokens.split(_SENTENCES_AT_ONCE)])
    stored = {
        "classes": list(sentences),
        "embeddings": embeddings.unflatten(0, (len(sentences), -1)),
        "projection": projection.detach(),
        "logit_scale": float(model.logit_scale.exp()),
    }
    torch.save(stored, file)


def open_clip_address(backbone: str) -> str:
    """Returns where open_clip finds both towers: in the repository that timm takes the image tower from."""
    return f"hf-hub:{hub_repository(backbone)}"
