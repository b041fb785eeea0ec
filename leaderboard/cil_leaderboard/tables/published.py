"""Builds the table of what papers have published for a setting, from the CSV files in leaderboard/published/.

Published values are never mixed with measured ones.
"""

from functools import cache
from pathlib import Path

import pandas as pd

from cil_leaderboard.inputs.metrics import METRICS, Metric, fraction, with_chance
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.cells import MISSING, Cell, Column, RowGroup, Table
from cil_leaderboard.tables.wording import describe_split

# A published value is shown only beside a setting that agrees with it in all of these.
_PROTOCOL_COLUMNS = ["dataset", "split", "image_size", "architecture", "pretraining"]


def published_table(contests: list[Contest]) -> Table | None:
    """Returns the published values for the contests' protocols, if there are any. A sweep gets a group a setting."""
    values_by_title = {}
    for contest in contests:
        # A trial that has not started has no split yet.
        described = contest.rows[(contest.rows.split != "") & (contest.rows.dataset != "")]
        if described.empty:
            continue
        row = described.iloc[0]
        values = published_values(row.dataset, row.split, row.image_size, row.backbone)
        if len(values):
            title = contest.label if len(contests) > 1 else ""
            values_by_title[title] = values
    if not values_by_title:
        return None

    stated = {column for values in values_by_title.values() for column in values.columns}
    metrics = [METRICS[column] for column in with_chance(name for name in METRICS if name in stated)]
    columns = [Column(metric.title, metric.definition, lower_first=metric.lower_is_better) for metric in metrics]
    groups = []
    for title, values in values_by_title.items():
        groups.append(RowGroup(title, [_row(label, line, metrics) for label, line in values.iterrows()]))
    return Table([Column("Method", is_number=False), *columns, Column("Source", is_number=False)], groups)


def published_values(dataset: str, split: str, image_size: int, backbone: str) -> pd.DataFrame:
    """Returns a line for each method published on this protocol, with a column for each metric and the `source`.

    `backbone` is as results.csv has it, such as `resnet34.tv_in1k (pretrained)`.
    """
    timm_name, _, pretraining = backbone.partition(" ")
    architecture = timm_name.partition(".")[0]
    values = _values_by_protocol().get((dataset, split, image_size, architecture, pretraining))
    if values is None:
        return pd.DataFrame()
    values = values.drop_duplicates(["label", "metric"])
    methods = values.groupby("label", sort=False).agg(paper=("paper", "first"), tables=("source", "unique"))
    sources = methods.paper + ", " + methods.tables.map(", ".join)
    by_method = values.pivot(index="label", columns="metric", values="value")
    return by_method.loc[methods.index].assign(source=sources)


def _row(label: str, line: pd.Series, metrics: list[Metric]) -> list[Cell]:
    return [Cell(label), *(_value_cell(line, metric.column) for metric in metrics), Cell(line.source)]


def _value_cell(line: pd.Series, column: str) -> Cell:
    value = line.get(column)
    if pd.notna(value):
        return Cell(fraction(value), value)
    if column == "iou_chance" and pd.notna(line.get("iou")):
        return Cell("not stated")
    return Cell(MISSING)


@cache
def _values_by_protocol() -> dict[tuple, pd.DataFrame]:
    """Reads every paper's file, and groups the values by `_PROTOCOL_COLUMNS`."""
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package, and the repository has it beside the package.
    folder = package / "published"
    if not folder.is_dir():
        folder = package.parent / "published"
    values = pd.concat([_read_icicle(folder / "icicle.csv"), _read_drift_fusion(folder / "drift-fusion.csv")])
    return dict(iter(values.groupby(_PROTOCOL_COLUMNS)))


def _read_icicle(file: Path) -> pd.DataFrame:
    """Reads the ICICLE paper's main results, without its ablations, sweeps and results on single tasks."""
    values = pd.read_csv(file).query("variant.isna() and task.isna()")
    class_counts = {"cub200": 200, "cars": 196}
    splits = []
    for dataset, tasks in zip(values.dataset, values.tasks, strict=True):
        task_size = class_counts[dataset] // tasks
        splits.append(describe_split([task_size] * tasks))
    return values.assign(
        paper="Rymarczyk et al., ICCV 2023",
        label=values.method + (" on " + values["head"]).fillna(""),
        split=splits,
        image_size=224,
        architecture="resnet34",
        pretraining="(pretrained)",
    )


def _read_drift_fusion(file: Path) -> pd.DataFrame:
    """Reads the drift fusion paper's results, whose first task has all of 100 classes that the later ones leave."""
    values = pd.read_csv(file)
    later_sizes_by_task_count = {6: [10] * 5, 11: [5] * 10, 21: [3] * 20}
    splits = []
    for tasks in values.tasks:
        later_sizes = later_sizes_by_task_count[tasks]
        splits.append(describe_split([100 - sum(later_sizes), *later_sizes]))
    # The paper's ResNet-18 for small images has a name of its own here.
    is_small_resnet = (values.dataset == "cifar100") & (values.backbone == "resnet18")
    return values.assign(
        paper="Toldo and Ozay, CVPR 2022, supplement",
        label=values.method + (", " + values.variant).fillna(""),
        split=splits,
        image_size=values.dataset.map({"cifar100": 32, "imagenet100": 224}),
        architecture=values.backbone.mask(is_small_resnet, "resnet18_cifar"),
        pretraining="",
    )
