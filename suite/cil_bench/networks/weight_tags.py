"""Reads from the tag of a timm model's weights which activation and which normalisation they need."""

from collections.abc import Callable, Hashable

from cil_bench.base.errors import InputError
from cil_bench.networks.timm_backbone import (
    current_name,
    full_name,
    has_quick_gelu_weights,
    normalisation,
    tagged_names,
)


def name_with_native_activation(name: str, is_from_file: bool) -> str:
    """Returns the name of the architecture that the weights were trained in.

    timm's plain CLIP names build GELU whatever their tag, and accept weights that were trained with QuickGELU.
    """
    if "_quickgelu_" in name:
        return name
    if is_from_file:
        examples = _example_tags(name, has_quick_gelu_weights)
        if len(examples) > 1:
            raise InputError(
                f"some weights of {name} need QuickGELU and others GELU, and neither their activation nor their "
                "normalisation can be read from a file. Add the tag that yours come from to the name, as in "
                f"{examples[True]} (QuickGELU) or {examples[False]} (GELU)."
            )
    return full_name(name).replace("_clip_", "_clip_quickgelu_") if has_quick_gelu_weights(name) else name


def normalisation_problem(name: str) -> str | None:
    """Returns a message if this name does not tell which normalisation a file's weights expect, or else None."""
    if current := current_name(name):
        return f"{name} is a former name, for which timm no longer knows the normalisation. Write {current}."
    examples = _example_tags(name, normalisation)
    if len(examples) < 2:
        return None
    choices = "; ".join(f"{tagged} has {shown}" for shown, tagged in examples.items())
    return (
        f"the weights of {name} differ in their normalisation, which a file does not record: {choices}. "
        "Add the tag that yours come from to the name, or set backbone.normalize: {mean: [...], std: [...]}."
    )


def _example_tags(name: str, trait: Callable[[str], Hashable]) -> dict[Hashable, str]:
    """Maps each value of a trait to the first tagged name that has it, of those that `name` may stand for."""
    examples: dict[Hashable, str] = {}
    for tagged in tagged_names(name):
        examples.setdefault(trait(tagged), tagged)
    return examples
