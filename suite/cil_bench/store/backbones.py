"""What is known about a backbone, remembered so that the driver rarely has to import torch."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from cil_bench.files import cache_folder, write_text
from cil_bench.identity import digest
from cil_bench.spec.schema import Backbone
from cil_bench.spec.trial import Probe

# Raise this when a probe finds more or other things, so that remembered ones are not used.
_PROBE_VERSION = 3


def probed(backbone_json: str, image_size: int, weights_file: str | None) -> Probe:
    content = []
    if weights_file:
        with Path(weights_file).open("rb") as file:
            content = [hashlib.file_digest(file, "sha256").hexdigest()]
    memo = cache_folder() / "backbones" / digest(_PROBE_VERSION, version("timm"), backbone_json, image_size, *content)
    if memo.exists():
        probe = Probe.model_validate_json(memo.read_bytes())
        if probe.weights is None or (cache_folder() / probe.weights).exists():
            return probe
    from cil_bench.networks.probe import probe_backbone

    probe = probe_backbone(Backbone.model_validate_json(backbone_json), image_size, weights_file)
    write_text(memo, probe.model_dump_json())
    return probe
