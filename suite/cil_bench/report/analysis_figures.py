"""Writes each setting's pictures. Those of a single trial are of the first seed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np

from cil_bench.base.files import cache_folder, replacing
from cil_bench.data.decoding.enlarging import as_seen
from cil_bench.report.csv_tables import read_tables
from cil_bench.report.folder_rows import Source, confusion
from cil_bench.spec.trial import ClassData
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record, Row
from cil_leaderboard.inputs.details import Gallery
from cil_leaderboard.plots.palette import Looks, looks
from cil_leaderboard.tables.wording import listed

_KINDS = ("gallery", "analysis")

Figures = Iterator[tuple[str, Callable[[IO[bytes]], None]]]
"""Each file's name, with {} for the setting, and what draws it."""


def write_figures(folder: OutputFolder, manifest: Manifest, rows: Sequence[Row]) -> list[Path]:
    """Also deletes those of earlier runs that no longer apply."""
    written = []
    method_looks = looks(row.method for row in rows)
    for number, of_setting in _by_setting(rows):
        for name, draw in _figures(Source(folder, manifest, of_setting), method_looks):
            written.append(folder.path / name.format(f"setting-{number}"))
            with replacing(written[-1]) as scratch, scratch.open("wb") as file:
                draw(file)
    for stale in set(stored_figures(folder)) - set(written):
        stale.unlink()
    return written


def stored_figures(folder: OutputFolder) -> list[Path]:
    return [path for kind in _KINDS for path in sorted((folder.path / kind).glob("setting-*.png"))]


def stored_galleries(sources: Sequence[Source]) -> dict[str, list[Gallery]]:
    """By setting. Drawing them anew would need the images."""
    found = defaultdict(list)
    for source in sources:
        for number, rows in _by_setting(source.manifest.rows):
            paths = sorted(source.folder.path.glob(f"gallery/setting-{number}-class-*.png"))
            records = _with_examples(_of_first_seed(source, rows)) if paths else {}
            for path, entry in zip(paths, _gallery_classes(records), strict=False):
                what = f"one prototype on its first test image, after every task, for {listed(list(records))}"
                caption = f"{_gallery_title(rows[0], entry)}: {what}."
                found[rows[0].setting].append(Gallery(caption, path.read_bytes()))
    return found


def _by_setting(rows: Sequence[Row]) -> Iterator[tuple[int, list[Row]]]:
    return enumerate((list(of_setting) for _, of_setting in groupby(rows, lambda row: row.setting)), 1)


def _of_first_seed(source: Source, rows: Sequence[Row]) -> dict[str, Record]:
    return {row.title: record for row, record in source.finished([row for row in rows if row.seed == rows[0].seed])}


def _figures(source: Source, method_looks: Looks) -> Figures:
    from cil_leaderboard.plots.confusion import draw_confusions
    from cil_leaderboard.plots.mean_drift import draw_drift, draw_paths

    rows = source.rows
    records = _of_first_seed(source, source.rows)
    setting = rows[0].setting
    titles = {row.method: row.title for row in rows}
    yield from _gallery(rows[0], _with_examples(records))
    if confusions := {title: found for name, title in titles.items() if (found := confusion([source], setting, name))}:
        yield "analysis/{}-confusion.png", partial(draw_confusions, setting, confusions)
    if paths := {method: drift.paths for method, r in records.items() if (drift := r.steps[-1].drift)}:
        names = next(iter(records.values())).trial.class_names
        yield "analysis/{}-paths.png", partial(draw_paths, f"{setting}, seed {rows[0].seed}", paths, names)
    if len(table := read_tables(source.folder, rows).drift):
        by_title = {title: method_looks[method] for method, title in titles.items()}
        yield (
            "analysis/{}-drift.png",
            partial(draw_drift, setting, table.assign(method=table.method.map(titles)), by_title),
        )


def _with_examples(records: dict[str, Record]) -> dict[str, Record]:
    return {method: record for method, record in records.items() if record.steps[0].tasks[0].examples}


def _gallery_classes(records: dict[str, Record]) -> list[ClassData]:
    of_each = [[r.trial.tasks[0][shown.label] for shown in r.steps[0].tasks[0].examples] for r in records.values()]
    return min(of_each, key=len, default=[])


def _gallery_title(row: Row, entry: ClassData) -> str:
    return f"Class “{entry.name}” in {row.setting}, seed {row.seed}"


def _gallery(row: Row, records: dict[str, Record]) -> Figures:
    from cil_leaderboard.plots.drift_gallery import Drift, draw_gallery

    for number, entry in enumerate(_gallery_classes(records)):
        drifts = []
        for method, record in records.items():
            scores = [step.tasks[0] for step in record.steps]
            examples = [score.examples[number] for score in scores]
            chances = [score.iou_chance for score in scores]
            drifts.append(Drift(method, [e.similarities for e in examples], [e.iou for e in examples], chances))
        assert entry.test is not None
        pixels = as_seen(np.load(cache_folder() / entry.test, mmap_mode="r")[0], record.trial.framing)
        yield f"gallery/{{}}-class-{number + 1}.png", partial(draw_gallery, _gallery_title(row, entry), pixels, drifts)
