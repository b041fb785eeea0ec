"""Loads a backbone's weights from the user's file, and refuses one that does not fit exactly or is unusable."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cil_bench.base.errors import InputError
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.timm_backbone import TimmBackbone, converted, read_weights

_CLASSIFIERS = ("fc.", "head.", "heads.", "classifier.", "linear.", "head_dist.")
_SAVE_ONE = "Save that network's state dict alone, with safetensors or torch.save."
_USE_ANOTHER = "The run that wrote it may have diverged. Use an earlier checkpoint, or another file."


def load_weights_file(encoder: Encoder, file: Path, name: str) -> None:
    """Loads `file` into the encoder. `name` is the backbone's name, for messages."""
    model = encoder.model.model if isinstance(encoder.model, TimmBackbone) else encoder.model
    try:
        content = read_weights(file)
        tensors = _unwrapped(dict(_tensors(content)), model.state_dict().keys(), file)
        weights = converted(tensors, model)
        _refuse_other_number_types(weights, model, file)
        missing, unexpected = model.load_state_dict(weights, strict=False)
    except InputError:
        raise
    except Exception as error:
        # Each format fails in ways of its own.
        raise InputError(f"cannot load {file} into {name} ({_cause(error)}). {_SAVE_ONE}") from None
    # Missing or spare tensors would leave a network that looks pretrained and is not.
    if missing:
        keys = [str(key) for key in content]
        shown = [*keys[:6], "…"] if len(keys) > 6 else keys
        found = f"Its keys are {', '.join(shown)}"
        problem = f"{file} lacks {len(missing)} of {name}'s tensors, such as {missing[0]}. {found}."
        raise InputError(f"{problem} Check that it holds the network of backbone.name.")
    spare = [key for key in unexpected if not key.startswith(_CLASSIFIERS)]
    if spare:
        raise InputError(f"{file} has {len(spare)} tensors that {name} lacks, such as {spare[0]}. Check backbone.name.")
    _refuse_impossible_values(weights, model, file)
    _refuse_overflowing_features(encoder, file)


def _refuse_other_number_types(weights: Mapping[str, Tensor], model: nn.Module, file: Path) -> None:
    """Refuses quantised and complex weights, which torch would cast without their scales or imaginary parts."""
    for key, own in model.state_dict().items():
        if key in weights and own.is_floating_point() and not weights[key].is_floating_point():
            raise InputError(f"{file} holds {key} as {weights[key].dtype}. Save the weights as floating-point numbers.")


def _refuse_impossible_values(weights: Mapping[str, Tensor], model: nn.Module, file: Path) -> None:
    """Refuses values that are not finite, and negative variances.

    It looks at what the model now holds, so a classifier or an optimiser's state in the file may hold anything.
    """
    for key, loaded in model.state_dict().items():
        if not loaded.isfinite().all():
            is_too_large = key in weights and weights[key].double().isfinite().all()
            what = f"too large to be finite in {loaded.dtype}" if is_too_large else "not finite (NaN or infinite)"
            raise InputError(f"{file} has values in {key} that are {what}. {_USE_ANOTHER}")
        if key.endswith("running_var") and (loaded < 0).any():
            raise InputError(f"{file} has a negative variance in {key}, which would give NaN. {_USE_ANOTHER}")


@torch.no_grad()
def _refuse_overflowing_features(encoder: Encoder, file: Path) -> None:
    size = encoder.image_size
    image = torch.rand(1, 3, size, size, generator=torch.Generator().manual_seed(0))
    features = encoder.body(encoder.trunk(image))
    # Distances and cosines square the features.
    if not features.square().sum().isfinite():
        raise InputError(f"{file} has weights so large that an image's features are not finite. {_USE_ANOTHER}")


def _tensors(content: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yields the tensors in nested dicts, each under its keys joined by dots, as a wrapping module would name it."""
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from _tensors(value, f"{prefix}{key}.")
        elif isinstance(value, Tensor):
            yield f"{prefix}{key}", value


def _unwrapped(tensors: dict[str, Tensor], wanted: Collection[str], file: Path) -> dict[str, Tensor]:
    """Strips the prefix, such as `model_state_dict.` or `_orig_mod.`, under which most `wanted` names are found."""
    votes: Counter[str] = Counter()
    for key in tensors:
        after_dots = [dot.end() for dot in re.finditer(r"\.", key)]
        for start in [0, *after_dots]:
            if key[start:] in wanted:
                votes[key[:start]] += 1
    most = max(votes.values(), default=0)
    best = [prefix for prefix, count in votes.items() if count == most]
    # Few matches prove nothing: another network may share some names, and timm's conversions know other authors'.
    if not best or "" in best or 2 * most < len(wanted):
        return tensors
    first = _under_prefix(tensors, best[0])
    for prefix in best[1:]:
        other = _under_prefix(tensors, prefix)
        if not all(name in other and torch.equal(first[name], other[name]) for name in first):
            places = " and ".join(place.rstrip(".") for place in best)
            raise InputError(f"{file} holds several such networks, under {places}. Choose one. {_SAVE_ONE}")
    return first


def _under_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}


def _cause(error: Exception) -> str:
    """Says in a few words why loading failed. torch's own messages run to many lines."""
    if pickled := re.search(r"GLOBAL ([\w.]+)", f"{error} {error.__cause__}"):
        return f"it holds a {pickled[1]}, and loading such objects could run code"
    if resized := re.search(r"size mismatch for (\S+):", str(error)):
        return f"a size differs, that of {resized[1]}"
    return type(error).__name__
