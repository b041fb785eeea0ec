"""The kinds of value that several keys of a spec take."""

from typing import Annotated, Any, Literal

from pydantic import Field

Values = dict[str, Any]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Side = Annotated[int, Field(ge=8, le=1024)]
Share = Annotated[float, Field(ge=0, le=1)]
Interpolation = Literal["bilinear", "bicubic"]
Optimizer = Literal["adam", "adamw", "sgd"]
Schedule = Literal["cosine", "step", "plateau", "constant", "milestones", "quarter_cosine"]
Epochs = Annotated[int, Field(gt=0, le=100_000)]
NamedOrder = Literal["sorted", "random", "labels", "seed", "icarl", "podnet_1", "podnet_2", "podnet_3"]
Precision = Literal["float32", "bfloat16"]
BUDGET_KEYS = ("per_class", "total")
"""The two ways to state a budget of stored images, under `memory` and among a part's options."""


def switched(value: Any) -> Any:
    """`true` is a section with its defaults, and `false` is none."""
    return {} if value is True else None if value is False else value
