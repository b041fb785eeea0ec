"""What the heads, parts and recipes of format 3 were, as far as its records and specs leave it unsaid."""

import json
from functools import cache
from pathlib import Path

from cil_bench.spec.values import Values

RESERVOIRS = ("dark_replay", "asymmetric_replay")
KEEPERS = ("rehearsal", "gradient_projection", "memory_only", *RESERVOIRS)
"""The parts that had the budget of stored images among their options."""

RENAMED_RECIPES = {"icicle": "icicle_plus"}
"""Today's names of the recipes whose old names now mean another method."""

IMPLIED_OPTIONS: dict[str, Values] = {
    "linear": {"bias": True, "initial_weights": "uniform"},
    "bottleneck": {"bias": True, "initial_weights": "uniform"},
    "expanding": {"bias": True, "initial_weights": "uniform"},
    "cosine": {"scale": "learned"},
    "proxies": {"scale": "learned"},
    "reserved": {"trains_unseen": True},
    "cross_entropy": {"label_smoothing": 0.0, "form": "softmax"},
    "fisher_penalty": {"merge": "blend", "classes": "seen"},
    "rehearsal": {"repeat_memory": False},
    "exemplar_means": {"mirrored": False},
    "rotations": {"later_tasks": True},
    "random_ridge": {"expand": True, "precision": "float64"},
    "warm_up": {"holds_only_weights": False},
    "projection": {"restarts_validation": False},
}
"""The values that a head or part had where its record is silent."""

FORMER_DEFAULTS: dict[str, Values] = {
    "linear": {"initial_weights": "uniform"},
    "random_ridge": {"width": 4096, "precision": "float64"},
    "prompt_pool": {"key_weight": 0.1},
    "dual_prompts": {"key_weight": 0.1},
    "balanced_phase": {"share": 0.44},
    "pooled_distillation": {"weight": 5.0},
    "gaussian_replay": {"spread": "per_class"},
    "interpretability_regulariser": {"weight": 0.01, "target": "similarities"},
    "prototype_initialisation": {"start": "all"},
}
"""The defaults of options that have other ones now, in the head or part itself or in some recipe."""


@cache
def shipped() -> Values:
    """The names of the `parts`, the parts that each of the `heads` brought, and the `recipes`' settings."""
    return json.loads(Path(__file__).with_name("format_3.json").read_bytes())
