"""A contest is the methods that are ranked together: those of one setting on one backbone."""

import json
from dataclasses import dataclass

import pandas as pd

from cil_leaderboard.inputs.metrics import TABLE


@dataclass(frozen=True, eq=False)
class Contest:
    number: int
    """From 1, as in the names of its plots."""
    setting: str
    backbone: str
    """Empty if it is the setting's only one."""
    swept: dict[str, str]
    """The setting's value on each axis of its spec's matrix."""
    lines: pd.DataFrame
    """Its part of the ranking."""
    rows: pd.DataFrame
    """Its results by seed."""

    @property
    def title(self) -> str:
        return self._on_backbone(self.setting)

    @property
    def study(self) -> str:
        return self.setting.removesuffix(f" {self._values}") if self.swept else self.setting

    @property
    def label(self) -> str:
        """What tells it from the other contests of its study."""
        return self._on_backbone(self._values or self.setting)

    @property
    def _values(self) -> str:
        return " ".join(f"{axis}={value}" for axis, value in self.swept.items())

    def _on_backbone(self, name: str) -> str:
        return f"{name} on {self.backbone}" if self.backbone else name


def contests(ranking: pd.DataFrame, results: pd.DataFrame) -> list[Contest]:
    found = []
    rows_of = results.groupby(TABLE)
    backbones = ranking.groupby("setting").backbone.nunique()
    for number, ((setting, backbone), lines) in enumerate(ranking.groupby(TABLE, sort=False), 1):
        rows = rows_of.get_group((setting, backbone))
        swept = json.loads(next(iter(rows.swept.dropna()), "{}"))
        found.append(Contest(number, setting, backbone if backbones[setting] > 1 else "", swept, lines, rows))
    return found


def by_sweep(all_contests: list[Contest]) -> list[list[Contest]]:
    """Those of one matrix together, and every other alone."""
    sweeps: dict[object, list[Contest]] = {}
    for contest in all_contests:
        sweeps.setdefault((contest.study, *contest.swept), []).append(contest)
    groups = []
    for sweep in sweeps.values():
        groups += [sweep] if len({contest.setting for contest in sweep}) > 1 else [[contest] for contest in sweep]
    return groups
