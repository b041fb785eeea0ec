"""Writes each setting's pictures. Those of a single trial are of the first seed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np

from cil_bench.files import cache_folder, replacing
from cil_bench.study.folder import OutputFolder, Record, Row
from cil_bench.study.tables import drift_table

Figures = Iterator[tuple[str, Callable[[IO[bytes]], None]]]
"""Each file's name, with {} for the setting, and what draws it."""


def write_figures(folder: OutputFolder, rows: Sequence[Row]) -> list[Path]:
    """Also deletes those of earlier runs that no longer apply."""
    written = []
    for number, (_, of_setting) in enumerate(groupby(rows, lambda row: row.setting), 1):
        for name, draw in _figures(folder, list(of_setting)):
            written.append(folder.path / name.format(f"setting-{number}"))
            with replacing(written[-1]) as scratch, scratch.open("wb") as file:
                draw(file)
    for kind in ("gallery", "analysis"):
        for stale in set((folder.path / kind).glob("setting-*.png")) - set(written):
            stale.unlink()
    return written


def _figures(folder: OutputFolder, rows: list[Row]) -> Figures:
    from cil_leaderboard.analysis import draw_confusions, draw_drift, draw_paths

    setting, seed = rows[0].setting, rows[0].seed
    title = f"{setting}, seed {seed}"
    records = {row.method: r for row in rows if row.seed == seed and (r := folder.record(row.key)) and r.is_finished}
    yield from _gallery(title, {method: r for method, r in records.items() if r.steps[0].tasks[0].examples})
    if confusions := {method: r.steps[-1].confusion for method, r in records.items() if r.steps[-1].confusion}:
        ends = [labels.stop for labels in next(iter(records.values())).trial.task_labels]
        yield "analysis/{}-confusion.png", partial(draw_confusions, title, confusions, ends)
    if paths := {method: drift.paths for method, r in records.items() if (drift := r.steps[-1].drift)}:
        names = next(iter(records.values())).trial.class_names
        yield "analysis/{}-paths.png", partial(draw_paths, title, paths, names)
    if len(table := drift_table(folder, rows)):
        yield "analysis/{}-drift.png", partial(draw_drift, setting, table)


def _gallery(title: str, records: dict[str, Record]) -> Figures:
    from cil_leaderboard.gallery import Drift, draw_gallery

    for number in range(min((len(record.steps[0].tasks[0].examples) for record in records.values()), default=0)):
        drifts = []
        for method, record in records.items():
            examples = [step.tasks[0].examples[number] for step in record.steps]
            drifts.append(Drift(method, [shown.similarities for shown in examples], [shown.iou for shown in examples]))
        entry = record.trial.tasks[0][examples[0].label]
        assert entry.test is not None
        pixels = np.array(np.load(cache_folder() / entry.test, mmap_mode="r")[0])
        yield f"gallery/{{}}-class-{number + 1}.png", partial(draw_gallery, f"{title}: {entry.name}", pixels, drifts)
