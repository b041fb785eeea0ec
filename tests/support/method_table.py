"""Writes docs/methods.md from the recipes, their checks, and the streams on which the planner accepts them."""

import json
import re

from cil_bench.base.errors import InputError
from cil_bench.plan.planner import plan_of
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.reading.document import parse_document
from support import checked
from support.recipes import entry

PAGE = checked.PAGE.with_name("methods.md")
HEAD = """\
# Methods

<!-- Written by scripts/golden from the recipes. -->

```yaml
methods: [finetune, icarl, icicle]
```

Every recipe runs on class-incremental streams, and the fifth column has the [others](data.md#domain-streams). Those
that train nothing run online only on a pretrained backbone. "Steps of" means that a recipe
[agrees step for step](checked.md) with that repository. [Choosing and combining](choosing.md) explains the families,
and `cil-bench list` has a sentence on each recipe.

| Recipe | Paper | Family | Stores | Also runs on | Checked against |
|---|---|---|---|---|---|
"""
FAMILIES = {
    "baseline": "finetune freeze joint",
    "regularisation": "ewc si mas lwf lwm",
    "prototypes": "icicle icicle_code icicle_paper icicle_plus patch_mean patch_sparse patch_tune",
    "class statistics": "pass sdc drift_fusion feature_drift semantic_drift efc adagauss drift_fusion_plus ldc dpcr",
    "frozen backbone": "ncm simplecil fetril fecam ridge ranpac acil",
    "rehearsal": "replay gem agem icarl eeil lucir wa bic podnet gdumb derpp er_ace cls_er",
    "expansion": "der foster memo",
    "prompts": "l2p dualprompt coda_prompt",
    "adapters": "aper ranpac_adapter ease mos lora inflora sd_lora",
    "slow fine-tuning": "slca",
    "CLIP": "clip rapf",
}
STREAMS = {
    "domain": {"scenario": {"tasks": 2, "kind": "domain"}},
    "blurry": {"scenario": {"tasks": 2, "kind": "blurry"}},
    "online": {"train": {"online": True}},
}
# The tests' own backbones stand for these.
PRETRAINED = {
    None: "resnet18.a1_in1k",
    "vit_micro": "vit_small_patch16_224.augreg_in21k_ft_in1k",
    "resnet8": "vit_base_patch16_clip_224.openai",
}


def is_accepted(recipe, changes):
    backbone = PRETRAINED[entry(recipe).get("backbone", {}).get("name")]
    spec = {"dataset": "digits", "scenario": {"tasks": 2}, "backbone": backbone, "methods": [recipe]}
    try:
        plan_of(parse_document(json.dumps(spec | changes), "the spec", PAGE.parent), "study")
    except InputError:
        return False
    return True


def streams(recipe):
    assert is_accepted(recipe, {}), f"{recipe} is refused for another reason than its stream."
    return ", ".join(name for name, changes in STREAMS.items() if is_accepted(recipe, changes))


def paper(recipe):
    """Returns the authors and the venue, without the title."""
    if not recipe.citation:
        return "ours" if recipe.ours else ""
    authors, venue = re.fullmatch(r"(.*? et al\.|.*? and [^,]*|[^,]*), (?:.*, )?(.*)", recipe.citation).groups()
    mark = "ours, after " if recipe.ours else "reconstructed from " if recipe.reconstruction else ""
    return f"{mark}{authors}, {venue}"


def page():
    catalogue, checks, rows = Catalogue.installed(), checked.checks(), []
    family_of = {name: family for family, names in FAMILIES.items() for name in names.split()}
    assert family_of.keys() == catalogue.recipes.keys(), "Give every recipe a family."
    for name, family in family_of.items():
        recipe, (against, gap, _) = catalogue.recipe(name), checks[name]
        repository = re.split(",| at |'s ", against)[0]
        check = f"Steps of {repository}" if gap else against.partition(". ")[0]
        rows.append([f"`{name}`", paper(recipe), family, recipe.stores or "nothing", streams(name), check])
    return HEAD + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    PAGE.write_text(page())
