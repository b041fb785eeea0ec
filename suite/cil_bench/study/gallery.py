"""Writes the drift gallery of each setting's first seed."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from cil_bench.files import cache_folder, replacing
from cil_bench.study.folder import OutputFolder, Record, Row


def write_gallery(folder: OutputFolder, rows: Sequence[Row]) -> list[Path]:
    written = []
    for number, (setting, of_setting) in enumerate(groupby(rows, lambda row: row.setting), 1):
        first, *others = of_setting
        records = {row.method: folder.record(row.key) for row in [first, *others] if row.seed == first.seed}
        shown = {method: r for method, r in records.items() if r and r.is_finished and r.steps[0].tasks[0].examples}
        for example in range(min((len(r.steps[0].tasks[0].examples) for r in shown.values()), default=0)):
            written.append(folder.path / "gallery" / f"setting-{number}-class-{example + 1}.png")
            _draw(f"{setting}, seed {first.seed}", shown, example, written[-1])
    for stale in set((folder.path / "gallery").glob("setting-*-class-*.png")) - set(written):
        stale.unlink()
    return written


def _draw(title: str, records: dict[str, Record], example: int, path: Path) -> None:
    from cil_leaderboard.gallery import Drift, draw_gallery

    drifts = []
    for method, record in records.items():
        examples = [step.tasks[0].examples[example] for step in record.steps]
        drifts.append(Drift(method, [shown.similarities for shown in examples], [shown.iou for shown in examples]))
    entry = record.trial.tasks[0][examples[0].label]
    assert entry.test is not None
    pixels = np.array(np.load(cache_folder() / entry.test, mmap_mode="r")[0])
    with replacing(path) as scratch, scratch.open("wb") as file:
        draw_gallery(f"{title}: {entry.name}", pixels, drifts, file)
