"""Records of formats 1 to 3, which left out the options that were at their defaults."""

from typing import Any

from cil_bench.data.holding_out import validation_count
from cil_bench.spec.optimizers import family_of
from cil_bench.spec.values import Values
from cil_bench.store.migrations.format_3 import IMPLIED_OPTIONS, KEEPERS, RESERVOIRS, shipped

_TRIAL = {"resize": None, "interpolation": "bilinear", "value_range": None}
_BACKBONE = {"pool": "mean", "normalize": True}
_TRAIN: Values = {
    "repeat_to_steps": None,
    "milestones": [],
    "warmup_epochs": 0,
    "first_task": None,
    "decay_scale": {},
    "compile": False,
    "deterministic": True,
    "tf32": False,
}
_AUGMENT = {"resized_crop": None, "contrast": 0.0, "saturation": 0.0, "hue": 0.0, "auto_augment": None, "cutout": 0}
_GONE: dict[str, tuple[str, ...]] = {"feature_translation": ("solver",)} | dict.fromkeys(
    KEEPERS, ("per_class", "total")
)
_DEFAULT_PER_CLASS = 20


def migrated(record: Values, key: str) -> Values:
    """Returns the record with every option stated. The trial keeps `key`, under which its files are stored."""
    old = record["trial"]
    trial = _TRIAL | old | {"stored_key": key, "memory": _memory(old["parts"])}
    trial["backbone"] = _BACKBONE | old["backbone"]
    trial["train"] = _TRAIN | old["train"] | {"augment": _AUGMENT | old["train"]["augment"]}
    first_task = trial["train"]["first_task"]
    own_optimizer = first_task and first_task["optimizer"]
    if own_optimizer and family_of(own_optimizer) != family_of(old["train"]["optimizer"]):
        # The first task kept the later ones' rate even with another optimiser.
        first_task["lr"] = first_task["lr"] or old["train"]["lr"]
    trial["head"] = _component(old["head"])
    versions = {part["name"]: _version(part, trial) for part in old["parts"]}
    for name in ("parts", "first_task_parts"):
        trial[name] = [_component(part) | {"version": versions[part["name"]]} for part in old[name]]
    steps = record.get("steps", [])
    if len(steps) == len(trial["tasks"]):
        steps[-1]["stored_images"] = _stored_images(trial, steps)
    return record | {"trial": trial}


def _component(component: Values) -> Values:
    """Returns a head or part with the options that it left out, and without those that are gone."""
    name = component["name"]
    options = IMPLIED_OPTIONS.get(name, {}) | component["options"]
    return component | {"options": {key: options[key] for key in options if key not in _GONE.get(name, ())}}


def _memory(parts: list[Values]) -> Values | None:
    """Returns the budget that stood among a part's options. A plug-in's is known only to its code, and is `None`."""
    for part in parts:
        if part["name"] in KEEPERS:
            total = part["options"].get("total")
            per_class = part["options"].get("per_class") or _DEFAULT_PER_CLASS
            return {"total": total} if total else {"per_class": per_class}
    return None


def _version(part: Values, trial: Values) -> str:
    """Returns today's version of the part if its fixes leave this trial's numbers as they are, or else the old one."""
    name = part["name"]
    options = part["options"]
    if part["version"] != "1":
        return part["version"]
    counts = _training_counts(trial)
    if name == "cross_entropy":
        # Version 1 learnt nothing in a later task of one class.
        is_unchanged = options["classes"] != "task" or all(len(task) > 1 for task in counts[1:])
    elif name == "random_ridge":
        # Version 1 let a task choose the ridge even if it was too small to do so.
        is_unchanged = bool(options["ridge"]) or all(len(task) > 1 and sum(task) >= 10 * len(task) for task in counts)
    elif name == "feature_translation":
        # Version 2 has only the better of the two solvers.
        is_unchanged = options.get("solver") == "lbfgs"
    elif name == "learned_drift":
        # Version 2 has other residual models.
        is_unchanged = not options["residual"]
    elif name in RESERVOIRS:
        # Version 1 favoured late classes if the budget grew with the classes.
        is_unchanged = bool(options.get("total"))
    else:
        return "1"
    return "2" if is_unchanged else "1"


def _training_counts(trial: Values) -> list[list[int]]:
    """Returns, for each task, how many images each class trained on."""
    counts = ([entry["train_images"] for entry in task] for task in trial["tasks"])
    return [[count - validation_count(count, trial["validation"]) for count in task] for task in counts]


def _stored_images(trial: Values, steps: list[Any]) -> int | None:
    """Works out the images held after the last task from the budget, since they were not recorded."""
    counts = _training_counts(trial)
    by_class = [count for task in counts for count in task]
    names = {part["name"] for part in trial["parts"]}
    memory = trial["memory"]
    if trial["starts_over"] == "all":
        return sum(by_class)
    if memory is None:
        return 0 if names <= set(shipped()["parts"]) else None
    if names.isdisjoint(RESERVOIRS):
        allowance = memory.get("per_class") or memory["total"] // len(by_class)
        return sum(min(count, allowance) for count in by_class)
    # A reservoir took every image that it was shown until it was full.
    stored = 0
    classes = 0
    for task, step in zip(counts, steps, strict=True):
        classes += len(task)
        shown = len(step["losses"]) * trial["train"]["repeats"] * sum(task)
        stored = min(stored + shown, memory.get("total") or memory["per_class"] * classes)
    return stored
