"""Writes the PNG files of an output folder's gallery/ and analysis/. A figure of one trial shows the first seed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from cil_bench.base.files import cache_folder, replacing
from cil_bench.data.decoding.enlarging import as_seen
from cil_bench.data.decoding.file_lists import is_file_list
from cil_bench.report.confusion_counts import summed_confusion
from cil_bench.report.csv_tables import read_tables
from cil_bench.report.folder_rows import FolderRows
from cil_bench.spec.trial import ClassData, Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record, Row
from cil_leaderboard.inputs.details import Gallery
from cil_leaderboard.plots.palette import Looks, looks
from cil_leaderboard.tables.wording import listed


class _Figure(NamedTuple):
    """A figure's `path` in the output folder, and the function that draws it into a file."""

    path: str
    draw: Callable[[IO[bytes]], None]


def write_figures(folder: OutputFolder, manifest: Manifest, rows: Sequence[Row]) -> list[Path]:
    """Writes the figures of the rows' settings, deletes those that no longer apply, and returns the written paths."""
    written = []
    method_looks = looks(row.method for row in rows)
    for stem, of_setting in _rows_by_file_stem(rows).items():
        source = FolderRows(folder, manifest, of_setting)
        for figure in chain(_galleries(source, stem), _analyses(source, stem, method_looks)):
            path = folder.path / figure.path
            with replacing(path) as scratch, scratch.open("wb") as file:
                figure.draw(file)
            written.append(path)
    for stale in set(stored_figures(folder)) - set(written):
        stale.unlink()
    return written


def stored_figures(folder: OutputFolder) -> list[Path]:
    """Returns the figures that the output folder holds."""
    galleries = sorted(folder.path.glob("gallery/setting-*.png"))
    analyses = sorted(folder.path.glob("analysis/setting-*.png"))
    return galleries + analyses


def stored_galleries(sources: Sequence[FolderRows]) -> dict[str, list[Gallery]]:
    """Returns each setting's galleries from their files, because drawing them anew would need the images."""
    galleries = defaultdict(list)
    for source in sources:
        for stem, rows in _rows_by_file_stem(source.manifest.rows).items():
            paths = sorted(source.folder.path.glob(f"gallery/{stem}-class-*.png"))
            if not paths:
                continue
            records = _with_example_maps(_first_seed_records(source, rows))
            content = f"one prototype on its first test image, after every task, for {listed(records)}"
            for path, entry in zip(paths, _gallery_classes(records), strict=False):
                caption = f"{_gallery_title(rows[0], entry)}: {content}."
                galleries[rows[0].setting].append(Gallery(caption, path.read_bytes()))
    return galleries


def _rows_by_file_stem(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Groups the rows by setting, under the text with which its files' names start, such as `setting-1`."""
    settings = groupby(rows, lambda row: row.setting)
    return {f"setting-{number}": list(of_setting) for number, (_, of_setting) in enumerate(settings, 1)}


def _first_seed_records(source: FolderRows, rows: Sequence[Row]) -> dict[str, Record]:
    """Returns the finished records of a setting's first seed, by their methods' titles."""
    of_first_seed = [row for row in rows if row.seed == rows[0].seed]
    return {row.title: record for row, record in source.finished(of_first_seed)}


def _analyses(source: FolderRows, stem: str, method_looks: Looks) -> Iterator[_Figure]:
    """Yields one setting's confusion matrices, paths of class means and drift curves, as far as it has their data."""
    # Matplotlib is slow to import.
    from cil_leaderboard.plots.confusion import draw_confusions
    from cil_leaderboard.plots.mean_drift import draw_drift, draw_paths

    first_row = source.rows[0]
    setting = first_row.setting
    titles = {row.method: row.title for row in source.rows}

    confusions = {}
    for method, title in titles.items():
        if confusion := summed_confusion([source], setting, method):
            confusions[title] = confusion
    if confusions:
        yield _Figure(f"analysis/{stem}-confusion.png", partial(draw_confusions, setting, confusions))

    records = _first_seed_records(source, source.rows)
    paths = {}
    for title, record in records.items():
        if drift := record.steps[-1].drift:
            paths[title] = drift.paths
    if paths:
        class_names = next(iter(records.values())).trial.class_names
        heading = f"{setting}, seed {first_row.seed}"
        yield _Figure(f"analysis/{stem}-paths.png", partial(draw_paths, heading, paths, class_names))

    table = read_tables(source.folder, source.rows, source.manifest).drift
    if len(table):
        titled_table = table.assign(method=table.method.map(titles))
        titled_looks = {title: method_looks[method] for method, title in titles.items()}
        yield _Figure(f"analysis/{stem}-drift.png", partial(draw_drift, setting, titled_table, titled_looks))


def _galleries(source: FolderRows, stem: str) -> Iterator[_Figure]:
    """Yields one setting's drift galleries, one for each class of the first task that has example maps."""
    # Matplotlib is slow to import.
    from cil_leaderboard.plots.drift_gallery import Drift, draw_gallery

    records = _with_example_maps(_first_seed_records(source, source.rows))
    for index, entry in enumerate(_gallery_classes(records)):
        drifts = []
        for method, record in records.items():
            first_task_scores = [result.tasks[0] for result in record.steps]
            examples = [scores.examples[index] for scores in first_task_scores]
            drift = Drift(
                method,
                maps=[example.similarities for example in examples],
                ious=[example.iou for example in examples],
                chances=[scores.iou_chance for scores in first_task_scores],
            )
            drifts.append(drift)
        assert entry.test is not None
        pixels = _first_image(entry.test, record.trial)
        title = _gallery_title(source.rows[0], entry)
        yield _Figure(f"gallery/{stem}-class-{index + 1}.png", partial(draw_gallery, title, pixels, drifts))


def _first_image(entry: str, trial: Trial) -> np.ndarray:
    """Returns the first image of a cache entry, as the network sees it."""
    content = np.load(cache_folder() / entry, mmap_mode="r")
    if not is_file_list(content):
        return as_seen(content[0], trial.framing)
    from cil_bench.data.decoding.on_demand import DecodedOnDemand

    return DecodedOnDemand(content, trial.framing, trial.value_range or (), uncropped=False)[0]


def _with_example_maps(records: dict[str, Record]) -> dict[str, Record]:
    """Keeps the records of methods with prototypes, which alone store similarity maps."""
    return {method: record for method, record in records.items() if record.steps[0].tasks[0].examples}


def _gallery_classes(records: dict[str, Record]) -> list[ClassData]:
    """Returns the classes of the first task for which all the records have example maps."""
    classes_by_record = []
    for record in records.values():
        first_task = record.trial.tasks[0]
        examples = record.steps[0].tasks[0].examples
        classes_by_record.append([first_task[example.label] for example in examples])
    return min(classes_by_record, key=len, default=[])


def _gallery_title(row: Row, entry: ClassData) -> str:
    return f"Class “{entry.name}” in {row.setting}, seed {row.seed}"
