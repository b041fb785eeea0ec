"""Turns recipes' names, or a spec, into tiny trials."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cil_bench.plan.planner import plan_of
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.reading.checking import plain_name
from cil_bench.spec.reading.document import Document, Origin
from cil_bench.spec.schema import Backbone
from cil_bench.spec.trial import Trial
from cil_bench.store.cache.backbones import cached_probe
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.spec_files import read_spec

_TINY: dict[str, Any] = {
    "dataset": {"name": "digits", "validation": 0.25, "hold_out": True},
    "scenario": {"tasks": 3, "classes": 6, "order": "sorted"},
    # No method is refused on this one. The network that a method is tried on is chosen below.
    "backbone": {"name": "test_vit", "pretrained": False},
    "seeds": [0],
    "search": {"trials": 0},
    "matrix": {},
    "datasets": None,
    "published": None,
    "resources": {},
}
_NETWORKS = [(Backbone(name="resnet8", frozen=["conv1", "bn1"]), 16), (Backbone(name="test_vit"), 32)]
_LARGEST_SIZE = 64
_TRAIN = {
    "epochs": 2,
    "repeats": 1,
    "repeat_to_steps": None,
    "batch_size": 8,
    "first_task": None,
    "precision": "float32",
}


def tiny_trials(names: Sequence[str], plugins: Sequence[Path]) -> tuple[dict[str, Trial], Catalogue]:
    """By label. One name with a YAML suffix is a spec, whose methods and options are kept."""
    if len(names) == 1 and names[0].lower().endswith((".yaml", ".yml")):
        document = read_spec(Path(names[0]).expanduser())
    else:
        methods = [{"use": name.split("+"), "label": name} for name in names]
        document = Document({"methods": methods}, {(): Origin("check", Path.cwd())})
    values = document.values | _TINY
    origins = dict(document.origins)
    if isinstance(train := values.get("train") or {}, dict):
        # With epochs stated, no recipe brings its paper's schedule, whose rates are for far longer training.
        values["train"] = train | {"epochs": _TRAIN["epochs"]}
    if isinstance(stated := values.get("plugins") or [], list):
        values["plugins"] = [*stated, *map(str, plugins)]
        origins |= {("plugins", len(stated) + n): Origin("--plugin", Path.cwd()) for n in range(len(plugins))}
    if isinstance(entries := values.get("methods"), list):
        values["methods"] = [entry | {"backbone": {}} if isinstance(entry, dict) else entry for entry in entries]
    plan = plan_of(Document(values, origins), "check")
    left = dict(enumerate(plan.settings[0].methods))
    stated = document.values.get("backbone")
    own = [Backbone(name=stated["name"].partition(".")[0])] if isinstance(stated, dict) and "name" in stated else []
    trials: dict[int, Trial] = {}
    # The smallest network that has the layers which a method names. On the last, a missing layer is refused.
    for backbone, size in (networks := [*_NETWORKS, *((backbone, _LARGEST_SIZE) for backbone in own)]):
        if left:
            layers = cached_probe(backbone.model_dump_json(), size, None).layers
            fitting = [
                n for n, method in left.items() if (backbone, size) == networks[-1] or not method.missing_layer(layers)
            ]
            chosen = {"backbone": backbone.model_dump(), "methods": [values["methods"][n] for n in fitting]}
            used = {name for n in fitting for name in left[n].components}
            options = plan.settings[0].resolver.spec.options
            chosen["options"] = {typed: own for typed, own in options.items() if plain_name(typed) in used}
            chosen["dataset"] = values["dataset"] | {"image_size": size}
            trials |= zip(fitting, _shrunk(Document(values | chosen, origins)) if fitting else [], strict=True)
            left = {n: method for n, method in left.items() if n not in trials}
    return {method.label: trials[n] for n, method in enumerate(plan.settings[0].methods)}, plan.catalogue


def _shrunk(document: Document) -> list[Trial]:
    plan = plan_of(document, "check")
    prepared = PreparedPlan(plan, lambda _: None)
    setting = plan.settings[0]
    trials = [prepared.trial(method, setting.streams[0], "float32", False) for method in setting.methods]
    return [trial.changed(train=trial.train.model_copy(update=_TRAIN)) for trial in trials]
