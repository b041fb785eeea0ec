"""Turns recipes' names, or a spec, into tiny trials."""

from collections.abc import Sequence
from pathlib import Path

from cil_bench.plan.planner import plan_of
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.document import Document, Origin, load_document
from cil_bench.spec.trial import Trial
from cil_bench.store.preparation import PreparedPlan

_TINY = {
    "dataset": {"name": "digits", "validation": 0.25},
    "scenario": {"tasks": 3, "classes": 6, "order": "sorted"},
    "backbone": {"name": "resnet8", "frozen": ["conv1", "bn1"]},
    "seeds": [0],
    "search": {"trials": 0},
    "matrix": {},
    "resources": {},
}
_TRAIN = {"epochs": 2, "repeats": 1, "batch_size": 8, "precision": "float32"}


def tiny_trials(names: Sequence[str], plugins: Sequence[Path]) -> tuple[dict[str, Trial], Catalogue]:
    """By label. One name with a YAML suffix is a spec, whose methods and options are kept."""
    if len(names) == 1 and names[0].lower().endswith((".yaml", ".yml")):
        document = load_document(Path(names[0]).expanduser())
    else:
        methods = [{"use": name.split("+"), "label": name} for name in names]
        document = Document({"methods": methods}, {(): Origin("check", Path.cwd())})
    values, origins = document.values | _TINY, dict(document.origins)
    if isinstance(stated := values.get("plugins") or [], list):
        values["plugins"] = [*stated, *map(str, plugins)]
        origins |= {("plugins", len(stated) + n): Origin("--plugin", Path.cwd()) for n in range(len(plugins))}
    if isinstance(entries := values.get("methods"), list):
        values["methods"] = [entry | {"backbone": {}} if isinstance(entry, dict) else entry for entry in entries]
    plan = plan_of(Document(values, origins), "check")
    prepared, setting = PreparedPlan(plan, lambda _: None), plan.settings[0]
    trials = {method.label: prepared.trial(method, setting.streams[0], "float32", False) for method in setting.methods}
    shrunk = {label: t.model_copy(update={"train": t.train.model_copy(update=_TRAIN)}) for label, t in trials.items()}
    return shrunk, plan.catalogue
