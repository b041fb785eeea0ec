"""Turns recipes' names, or a spec, into trials that are small enough to train in a moment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cil_bench.plan.planner import plan_of
from cil_bench.plan.settings import Setting
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.reading.checking import plain_name
from cil_bench.spec.reading.document import Document, Origin
from cil_bench.spec.schema import Backbone
from cil_bench.spec.trial import Trial
from cil_bench.store.cache.backbones import cached_probe
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.spec_files import read_spec


class _TinyNetwork(NamedTuple):
    backbone: Backbone
    image_size: int


_TINY_SPEC: dict[str, Any] = {
    "dataset": {"name": "digits", "validation": 0.25, "hold_out": True},
    "scenario": {"tasks": 3, "classes": 6, "order": "sorted"},
    # No method is refused on this backbone. The one that a method is really tried on is chosen afterwards.
    "backbone": {"name": "test_vit", "pretrained": False},
    "seeds": [0],
    "search": {"trials": 0},
    "evaluate_every": None,
    "matrix": {},
    "datasets": None,
    "published": None,
    "quoted": [],
    "resources": {},
}
_TINY_TRAINING = {
    "epochs": 2,
    "steps": None,
    "repeats": 1,
    "repeat_to_steps": None,
    "batch_size": 8,
    "first_task": None,
    "precision": "float32",
}
_TINY_NETWORKS = [
    _TinyNetwork(Backbone(name="resnet8", frozen=["conv1", "bn1"]), image_size=16),
    _TinyNetwork(Backbone(name="test_vit"), image_size=32),
]
_IMAGE_SIZE_OF_OWN_BACKBONE = 64


def tiny_trials(names: Sequence[str], plugins: Sequence[Path]) -> tuple[dict[str, Trial], Catalogue]:
    """Returns a trial for each method by its label, and the catalogue that has their parts.

    `names` are recipes such as `lwf+ewc`, or else one spec's file, whose methods and options are kept.
    """
    original = _document_of(names)
    tiny = _tiny_document(original, plugins)
    plan = plan_of(tiny, "check")
    setting = plan.settings[0]
    networks = _networks_to_try(original)
    chosen = [_first_fitting_network(setting, index, networks) for index in range(len(setting.methods))]
    trials: dict[int, Trial] = {}
    for network in networks:
        indices = [index for index, of_method in enumerate(chosen) if of_method is network]
        if indices:
            document = _document_on(network, indices, tiny, setting)
            trials.update(zip(indices, _short_trials(document), strict=True))
    by_label = {method.label: trials[index] for index, method in enumerate(setting.methods)}
    return by_label, plan.catalogue


def network_of(trial: Trial) -> str:
    """Returns the network that a tiny trial has in place of the spec's, as a message names it."""
    backbone = trial.backbone
    if not backbone.frozen:
        return backbone.name
    frozen = "all" if backbone.frozen == "all" else ", ".join(backbone.frozen)
    return f"{backbone.name} with {frozen} frozen"


def _document_of(names: Sequence[str]) -> Document:
    if len(names) == 1 and names[0].lower().endswith((".yaml", ".yml")):
        return read_spec(Path(names[0]).expanduser())
    methods = [{"use": name.split("+"), "label": name} for name in names]
    return Document({"methods": methods}, {(): Origin("check", Path.cwd())})


def _tiny_document(original: Document, plugins: Sequence[Path]) -> Document:
    """Returns the spec on tiny data, with `plugins` added. A value of the wrong type is left for planning to refuse."""
    values = original.values | _TINY_SPEC
    origins = dict(original.origins)
    train = values.get("train") or {}
    if isinstance(train, dict) and not train.get("online") and not train.get("steps"):
        # With epochs stated, no recipe brings its paper's schedule, whose rates are for far longer training.
        values["train"] = train | {"epochs": _TINY_TRAINING["epochs"]}
    own_plugins = values.get("plugins") or []
    if isinstance(own_plugins, list):
        values["plugins"] = [*own_plugins, *map(str, plugins)]
        for index in range(len(own_plugins), len(values["plugins"])):
            origins["plugins", index] = Origin("--plugin", Path.cwd())
    entries = values.get("methods")
    if isinstance(entries, list):
        values["methods"] = [_with_random_weights(entry) for entry in entries]
    return Document(values, origins)


def _with_random_weights(entry: Any) -> Any:
    """Replaces a method's own backbone, which would override the tiny one."""
    if isinstance(entry, str):
        entry = {"use": entry}
    return entry | {"backbone": {"pretrained": False}} if isinstance(entry, dict) else entry


def _networks_to_try(original: Document) -> list[_TinyNetwork]:
    """Returns the tiny networks, and then the spec's own backbone, which may alone have a layer that a part names."""
    stated = original.values.get("backbone")
    if not isinstance(stated, dict) or "name" not in stated:
        return _TINY_NETWORKS
    name_without_weights = stated["name"].partition(".")[0]
    return [*_TINY_NETWORKS, _TinyNetwork(Backbone(name=name_without_weights), _IMAGE_SIZE_OF_OWN_BACKBONE)]


def _first_fitting_network(setting: Setting, index: int, networks: list[_TinyNetwork]) -> _TinyNetwork:
    """Returns the first that has all layers that the method names, or else the last, on which it will be refused."""
    for network in networks[:-1]:
        layers = cached_probe(network.backbone.model_dump_json(), network.image_size, None).layers
        if not setting.methods[index].missing_layer(layers):
            return network
    return networks[-1]


def _document_on(network: _TinyNetwork, indices: list[int], tiny: Document, setting: Setting) -> Document:
    """Returns the tiny spec with only the methods at `indices`, on this network."""
    used = {name for index in indices for name in setting.methods[index].components}
    # Options for a head or part that none of these methods has would be refused.
    options = {name: values for name, values in setting.resolver.spec.options.items() if plain_name(name) in used}
    changes = {
        "backbone": network.backbone.model_dump(),
        "methods": [tiny.values["methods"][index] for index in indices],
        "options": options,
        "dataset": tiny.values["dataset"] | {"image_size": network.image_size},
    }
    return Document(tiny.values | changes, tiny.origins)


def _short_trials(document: Document) -> list[Trial]:
    """Plans the spec, and returns each method's trial with its training cut short."""
    plan = plan_of(document, "check")
    prepared = PreparedPlan(plan, lambda _: None)
    setting = plan.settings[0]
    trials = [prepared.trial(method, setting.streams[0], "float32", is_search=False) for method in setting.methods]
    return [trial.changed(train=trial.train.model_copy(update=_TINY_TRAINING)) for trial in trials]
