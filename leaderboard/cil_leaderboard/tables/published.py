"""Finds the papers' figures for a protocol. They are never mixed with measured ones."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import pandas as pd

from cil_leaderboard.inputs.metrics import METRICS, Metric, fraction, with_chance
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.cells import MISSING, Cell, Column, Table, Track

_ICICLE = "Rymarczyk et al., ICCV 2023"
_DRIFT_FUSION = "Toldo and Ozay, CVPR 2022, supplement"
_CLASSES = {"cub200": 200, "cars": 196}
_OUR_BACKBONES = {("cifar100", "resnet18"): "resnet18_cifar"}
_PROTOCOL = ["dataset", "split", "image_size", "architecture", "pretraining"]


def describe_split(sizes: Sequence[int]) -> str:
    """As in `50 + 10×5`: 50 classes, then 10 tasks of 5."""
    runs = [(len(list(run)), size) for size, run in groupby(sizes)]
    return " + ".join(f"{count}×{size}" if count > 1 else str(size) for count, size in runs)


def published_table(contests: list[Contest]) -> Table | None:
    """A sweep's settings each head a block of it."""
    found = {}
    for contest in contests:
        known = contest.rows[(contest.rows.split != "") & (contest.rows.dataset != "")]
        if len(known) and len(figures := _figures(*known[["dataset", "split", "image_size", "backbone"]].iloc[0])):
            found[contest.label * (len(contests) > 1)] = figures
    if not found:
        return None
    stated = [column for column in METRICS if any(column in figures for figures in found.values())]
    metrics = [METRICS[column] for column in with_chance(stated)]
    columns = [Column(metric.title, metric.definition, lower_first=metric.lower_is_better) for metric in metrics]
    blocks = [
        Track(title, [_row(label, line, metrics) for label, line in figures.iterrows()])
        for title, figures in found.items()
    ]
    return Table([Column("Method", is_number=False), *columns, Column("Source", is_number=False)], blocks)


def _row(label: str, line: pd.Series, metrics: list[Metric]) -> list[Cell]:
    def cell(column: str) -> Cell:
        if pd.notna(value := line.get(column)):
            return Cell(fraction(value), value)
        return Cell("not stated" if column == "iou_chance" and pd.notna(line.get("iou")) else MISSING)

    return [Cell(label), *(cell(metric.column) for metric in metrics), Cell(line.source)]


def _figures(dataset: str, split: str, image_size: int, backbone: str) -> pd.DataFrame:
    """A line per method, with a column per metric and the `source`. It is empty unless the protocol matches."""
    name, _, pretraining = backbone.partition(" ")
    protocol = dataset, split, image_size, name.partition(".")[0], pretraining
    if (figures := _by_protocol().get(protocol)) is None:
        return pd.DataFrame()
    figures = figures.drop_duplicates(["label", "metric"])
    lines = figures.groupby("label", sort=False).agg(paper=("paper", "first"), tables=("source", "unique"))
    sources = lines.paper + ", " + lines.tables.map(", ".join)
    return figures.pivot(index="label", columns="metric", values="value").loc[lines.index].assign(source=sources)


@cache
def _by_protocol() -> dict[tuple, pd.DataFrame]:
    package = Path(__file__).parents[1]
    # A wheel carries the folder inside the package.
    folder = next(path for path in (package / "published", package.parent / "published") if path.is_dir())
    figures = pd.concat([_icicle(folder / "icicle.csv"), _drift_fusion(folder / "drift-fusion.csv")])
    return dict(iter(figures.groupby(_PROTOCOL)))


def _icicle(file: Path) -> pd.DataFrame:
    """Its methods' main results. The variants are ablations and sweeps."""
    figures = pd.read_csv(file).query("variant.isna() and task.isna()")
    pairs = zip(figures.dataset, figures.tasks, strict=True)
    return figures.assign(
        paper=_ICICLE,
        label=figures.method + (" on " + figures["head"]).fillna(""),
        split=[describe_split([_CLASSES[dataset] // tasks] * tasks) for dataset, tasks in pairs],
        image_size=224,
        architecture="resnet34",
        pretraining="(pretrained)",
    )


def _drift_fusion(file: Path) -> pd.DataFrame:
    figures = pd.read_csv(file)
    later = {6: [10] * 5, 11: [5] * 10, 21: [3] * 20}
    return figures.assign(
        paper=_DRIFT_FUSION,
        label=figures.method + (", " + figures.variant).fillna(""),
        split=[describe_split([100 - sum(later[tasks]), *later[tasks]]) for tasks in figures.tasks],
        image_size=figures.dataset.map({"cifar100": 32, "imagenet100": 224}),
        architecture=[
            _OUR_BACKBONES.get(pair, pair[1]) for pair in zip(figures.dataset, figures.backbone, strict=True)
        ],
        pretraining="",
    )
