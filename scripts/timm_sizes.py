"""Rewrites the table of timm's tags and image sizes from the installed timm. Run it after moving to a newer one."""

import json

import timm

from cil_bench.spec.timm_models import TABLE


def installed_sizes() -> dict[str, dict[str, int]]:
    sizes = {}
    for architecture in timm.list_models():
        default = timm.get_pretrained_cfg(architecture) or timm.models.PretrainedCfg()
        # An architecture without weights has its size under an empty tag.
        default_tag = default.tag if default.has_weights else None
        sizes[architecture] = {default_tag or "": default.input_size[-1]}
    for name in timm.list_pretrained():
        architecture, _, tag = name.partition(".")
        sizes[architecture][tag] = timm.get_pretrained_cfg(name).input_size[-1]
    return sizes


if __name__ == "__main__":
    lines = [f"{json.dumps(architecture)}: {json.dumps(by_tag)}" for architecture, by_tag in installed_sizes().items()]
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
