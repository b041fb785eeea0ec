"""Says why a method cannot work on its backbone, judging by what trying that backbone showed."""

from cil_bench.plugin import PROTOTYPES
from cil_bench.spec.methods.method import Method
from cil_bench.spec.trial import Probe


def backbone_fault(method: Method, probe: Probe, image_size: int) -> str | None:
    """Returns what the method's head or parts need and its backbone lacks, with the fix, or `None`."""
    backbone = method.backbone
    has_prototypes = PROTOTYPES in method.head.provides
    position_readers = [name for name, part in method.parts.items() if part.reads_positions]
    map_readers = [method.head.name, *position_readers] if has_prototypes else position_readers

    if map_readers and probe.why_no_feature_map:
        problem = f"{map_readers[0]} needs a feature map, and {backbone.name} has none: {probe.why_no_feature_map}."
        return f"{problem} Give this method another backbone."
    if has_prototypes and probe.positions == 1:
        problem = f"prototypes need a feature map, and {backbone.name} leaves one position at {image_size} pixels."
        return f"{problem} Raise dataset.image_size, or use resnet32."
    if position_readers and backbone.pool == "model" and not probe.pools_by_mean:
        problem = f"{position_readers[0]} reads the feature map's positions, which `pool: model` leaves out."
        return f"{problem} Give this method `backbone: {{pool: mean}}`."
    if missing := method.missing_layer(probe.layers):
        problem = f"{missing.needed_by} needs a layer '{missing.pattern}', and {backbone.name} calls none."
        return f"{problem} Use another backbone, or name another layer."
    return None
