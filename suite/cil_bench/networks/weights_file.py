"""Loads a backbone's weights from the user's file, and refuses one that does not cover it exactly."""

from pathlib import Path

from torch import nn

from cil_bench.errors import InputError
from cil_bench.networks.timm_backbone import TimmBackbone, read_weights

_CLASSIFIERS = ("fc.", "head.", "heads.", "classifier.", "linear.", "head_dist.")


def load_weights_file(backbone: nn.Module, file: Path, name: str) -> None:
    model = backbone.model if isinstance(backbone, TimmBackbone) else backbone
    try:
        missing, unexpected = model.load_state_dict(read_weights(file, model), strict=False)
    except Exception as error:
        # Each format fails in ways of its own.
        cause = "a size differs" if "size mismatch" in str(error) else type(error).__name__
        fix = "It must be that network's state dict, saved with safetensors or torch.save."
        raise InputError(f"cannot load {file} into {name} ({cause}). {fix}") from None
    # Either would leave a network that looks pretrained and is not.
    if missing:
        raise InputError(f"{file} lacks {len(missing)} of {name}'s tensors, such as {missing[0]}. Check backbone.name.")
    if spare := [key for key in unexpected if not key.startswith(_CLASSIFIERS)]:
        raise InputError(f"{file} has {len(spare)} tensors that {name} lacks, such as {spare[0]}. Check backbone.name.")
