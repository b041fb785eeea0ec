"""Says which of a study's trials one run trains, as `--only` and `--again` ask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from cil_bench.base.errors import InputError, suggestion
from cil_bench.plan.settings import Plan

_KEYS = ("method", "seed", "setting")


@dataclass(frozen=True)
class Selection:
    """Chooses the trials that have one of the listed values under every key. Without keys, it chooses all.

    Attributes:
        values: The chosen methods' labels, seeds and settings' names, as texts, under `method`, `seed` and `setting`.
        again: Whether the chosen trials are trained anew, even if they are finished.
    """

    values: Mapping[str, frozenset[str]] = field(default_factory=dict)
    again: bool = False

    @classmethod
    def nothing(cls) -> Self:
        """Returns the selection of a run that only writes the reports."""
        return cls({"method": frozenset()})

    @classmethod
    def parse(cls, plan: Plan, conditions: Sequence[str], again: bool) -> Self:
        """Reads conditions such as `method=lwf`, and refuses those that match none of the plan's trials."""
        trials = _trials_of(plan)
        values: dict[str, frozenset[str]] = {}
        for condition in conditions:
            key, has_value, typed = (piece.strip() for piece in condition.partition("="))
            key = key.lower().removesuffix("s")
            if not has_value or key not in _KEYS:
                raise InputError(f"--only {condition}: write method=LABEL, seed=N or setting=NAME.")
            known = list(dict.fromkeys(trial[key] for trial in trials))
            values[key] = values.get(key, frozenset()) | _meant(key, typed, known, plan)
        selection = cls(values, again)
        if not any(selection.has(**trial) for trial in trials):
            raise InputError(f"--only {' --only '.join(conditions)}: no trial of this spec meets all of these.")
        return selection

    def has(self, setting: str, method: str, seed: int | str) -> bool:
        """Tells whether this trial is chosen."""
        own = {"setting": setting, "method": method, "seed": str(seed)}
        return all(own[key] in chosen for key, chosen in self.values.items())


def _trials_of(plan: Plan) -> list[dict[str, str]]:
    return [
        {"setting": setting.name, "method": method.label, "seed": str(stream.seed)}
        for setting in plan.settings
        for method in setting.methods
        for stream in setting.streams
    ]


def _meant(key: str, typed: str, known: list[str], plan: Plan) -> frozenset[str]:
    """Returns those of the `known` values that the typed text stands for. It may list several, between commas."""
    # A label may have a comma of its own.
    pieces = [typed] if _matches(typed, known, plan) else typed.strip("[]").split(",")
    meant: set[str] = set()
    for piece in map(str.strip, pieces):
        matches = _matches(piece, known, plan)
        if not matches:
            raise InputError(f"--only {key}={typed}: the spec has no {key} '{piece}'. {suggestion(piece, known)}")
        meant.update(matches)
    return frozenset(meant)


def _matches(typed: str, known: list[str], plan: Plan) -> list[str]:
    """Returns the value that is typed, or else those that differ only in case or in the study's name before them."""
    if typed in known:
        return [typed]
    spellings = (typed.lower(), f"{plan.spec.name} {typed}".lower())
    return [value for value in known if value.lower() in spellings]
