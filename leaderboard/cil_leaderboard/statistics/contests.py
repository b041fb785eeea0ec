"""Splits the ranking into contests. A contest is the methods of one setting on one backbone."""

import json
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

# Results that differ in these columns are never compared.
CONTEST_COLUMNS = ["setting", "backbone"]


@dataclass(frozen=True, eq=False)
class Contest:
    """The methods of one setting on one backbone. Within it, each track is ranked apart.

    Attributes:
        number: Its number from 1, as in the names of its plots.
        setting: The setting's name.
        backbone: The backbone's name, or empty text if it is the setting's only one.
        swept: The setting's value on each axis of its spec's matrix.
        lines: Its part of the ranking, with a line for each method.
        rows: Its part of the results, with a row for each method and seed.
    """

    number: int
    setting: str
    backbone: str
    swept: dict[str, str]
    lines: pd.DataFrame
    rows: pd.DataFrame

    @property
    def title(self) -> str:
        """Its whole name, such as `birds train.lr=0.1 on resnet18`."""
        return self._on_backbone(self.setting)

    @property
    def study(self) -> str:
        """The setting's name without the swept values, such as `birds`."""
        return self.setting.removesuffix(f" {self._swept_text}") if self.swept else self.setting

    @property
    def label(self) -> str:
        """The words that tell it from the other contests of its study, such as `train.lr=0.1 on resnet18`."""
        return self._on_backbone(self._swept_text if self.swept else self.setting)

    @property
    def _swept_text(self) -> str:
        return " ".join(f"{axis}={value}" for axis, value in self.swept.items())

    def _on_backbone(self, name: str) -> str:
        return f"{name} on {self.backbone}" if self.backbone else name


def contests(ranking: pd.DataFrame, results: pd.DataFrame) -> list[Contest]:
    """Returns the contests in the order of the ranking."""
    rows_by_contest = results.groupby(CONTEST_COLUMNS)
    backbone_counts = ranking.groupby("setting").backbone.nunique()
    found = []
    for number, ((setting, backbone), lines) in enumerate(ranking.groupby(CONTEST_COLUMNS, sort=False), 1):
        rows = rows_by_contest.get_group((setting, backbone))
        swept_json = rows.swept.dropna()
        swept = json.loads(swept_json.iloc[0]) if len(swept_json) else {}
        named_backbone = backbone if backbone_counts[setting] > 1 else ""
        found.append(Contest(number, setting, named_backbone, swept, lines, rows))
    return found


def by_sweep(all_contests: list[Contest]) -> list[list[Contest]]:
    """Groups the contests of each matrix of several settings. Every other contest is a group of its own."""
    by_study_and_axes = defaultdict(list)
    for contest in all_contests:
        by_study_and_axes[contest.study, *contest.swept].append(contest)
    groups = []
    for related in by_study_and_axes.values():
        if len({contest.setting for contest in related}) > 1:
            groups.append(related)
        else:
            groups += [[contest] for contest in related]
    return groups
