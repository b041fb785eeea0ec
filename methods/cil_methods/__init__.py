"""The methods that ship with cil-bench. They register through the same entry point as anyone else's.

A method is a YAML file in `recipes/` that names a head and some parts. Each other folder is a family of those.
Its `options.py` declares their names and options without importing torch, and its other files do the computing.
"""

from pathlib import Path

from cil_bench.plugin import Plugin
from cil_methods.adapters import options as adapters
from cil_methods.classification import options as classification
from cil_methods.clip import options as clip
from cil_methods.drift import options as drift
from cil_methods.frozen import options as frozen
from cil_methods.gaussians import options as gaussians
from cil_methods.heads import options as heads
from cil_methods.icicle import options as icicle
from cil_methods.metrics import METRICS
from cil_methods.patches import options as patches
from cil_methods.prompts import options as prompts
from cil_methods.prototypes import options as prototypes
from cil_methods.rebalancing import options as rebalancing
from cil_methods.regularisation import options as regularisation
from cil_methods.rehearsal import options as rehearsal
from cil_methods.reservoir import options as reservoir

_FAMILIES = (
    adapters,
    classification,
    clip,
    drift,
    frozen,
    gaussians,
    icicle,
    patches,
    prompts,
    prototypes,
    rebalancing,
    regularisation,
    rehearsal,
    reservoir,
)

plugin = Plugin(
    heads=heads.HEADS,
    parts=[part for family in _FAMILIES for part in family.PARTS],
    recipes=Path(__file__).parent / "recipes",
    metrics=METRICS,
    other_names={
        "a-gem": "agem",
        "cls-er": "cls_er",
        "clser": "cls_er",
        "coda": "coda_prompt",
        "dark experience replay": "derpp",
        "der++": "derpp",
        "efc++": "efc",
        "er": "replay",
        "experience replay": "replay",
        "ft": "finetune",
        "naive": "finetune",
        "nme": "ncm",
        "offline": "joint",
        "rehearsal": "replay",
        "sd-lora": "sd_lora",
        "sgd": "finetune",
        "zero-shot": "clip",
    },
)
