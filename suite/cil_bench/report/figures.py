"""Writes each setting's pictures. Those of a single trial are of the first seed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np

from cil_bench.data.enlarging import as_seen
from cil_bench.files import cache_folder, replacing
from cil_bench.report.tables import read_tables
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Record, Row
from cil_leaderboard.palette import Looks, looks

_KINDS = ("gallery", "analysis")

Figures = Iterator[tuple[str, Callable[[IO[bytes]], None]]]
"""Each file's name, with {} for the setting, and what draws it."""


def write_figures(folder: OutputFolder, rows: Sequence[Row]) -> list[Path]:
    """Also deletes those of earlier runs that no longer apply."""
    written, method_looks = [], looks(row.method for row in rows)
    for number, (_, of_setting) in enumerate(groupby(rows, lambda row: row.setting), 1):
        for name, draw in _figures(folder, list(of_setting), method_looks):
            written.append(folder.path / name.format(f"setting-{number}"))
            with replacing(written[-1]) as scratch, scratch.open("wb") as file:
                draw(file)
    for stale in set(stored_figures(folder)) - set(written):
        stale.unlink()
    return written


def stored_figures(folder: OutputFolder) -> list[Path]:
    return [path for kind in _KINDS for path in sorted((folder.path / kind).glob("setting-*.png"))]


def stored_galleries(folder: OutputFolder, rows: Sequence[Row]) -> dict[str, list[bytes]]:
    """By setting. Drawing them anew would need the images."""
    return {
        setting: [path.read_bytes() for path in sorted(folder.path.glob(f"gallery/setting-{number}-class-*.png"))]
        for number, setting in enumerate(dict.fromkeys(row.setting for row in rows), 1)
    }


def _figures(folder: OutputFolder, rows: list[Row], method_looks: Looks) -> Figures:
    from cil_leaderboard.analysis import draw_confusions, draw_drift, draw_paths

    setting, seed = rows[0].setting, rows[0].seed
    title = f"{setting}, seed {seed}"
    records = {row.title: r for row in rows if row.seed == seed and (r := folder.record(row.key)) and r.is_finished}
    yield from _gallery(title, {method: r for method, r in records.items() if r.steps[0].tasks[0].examples})
    if confusions := {method: r.steps[-1].confusion for method, r in records.items() if r.steps[-1].confusion}:
        ends = [labels.stop for labels in next(iter(records.values())).trial.task_labels]
        yield "analysis/{}-confusion.png", partial(draw_confusions, title, confusions, ends)
    if paths := {method: drift.paths for method, r in records.items() if (drift := r.steps[-1].drift)}:
        names = next(iter(records.values())).trial.class_names
        yield "analysis/{}-paths.png", partial(draw_paths, title, paths, names)
    if len(table := read_tables(folder, rows).drift):
        titles = {row.method: row.title for row in rows}
        by_title = {title: method_looks[method] for method, title in titles.items()}
        yield (
            "analysis/{}-drift.png",
            partial(draw_drift, setting, table.assign(method=table.method.map(titles)), by_title),
        )


def _gallery(title: str, records: dict[str, Record]) -> Figures:
    from cil_leaderboard.gallery import Drift, draw_gallery

    for number in range(min((len(record.steps[0].tasks[0].examples) for record in records.values()), default=0)):
        drifts = []
        for method, record in records.items():
            examples = [step.tasks[0].examples[number] for step in record.steps]
            drifts.append(Drift(method, [shown.similarities for shown in examples], [shown.iou for shown in examples]))
        entry = record.trial.tasks[0][examples[0].label]
        assert entry.test is not None
        pixels = as_seen(np.load(cache_folder() / entry.test, mmap_mode="r")[0], record.trial.framing)
        yield f"gallery/{{}}-class-{number + 1}.png", partial(draw_gallery, f"{title}: {entry.name}", pixels, drifts)
