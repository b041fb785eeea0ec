"""Where each method's records are, and what the leaderboard reads from them besides the tables."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from cil_bench.report.stored_specs import setting_specs
from cil_bench.spec.values import Values
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Record, Row
from cil_leaderboard.inputs.details import Confusion
from cil_leaderboard.tables.escaping import as_csv_text

LOSS_COLUMNS = ["setting", "method", "seed", "task", "epoch", "loss", "value"]

Name = tuple[str, str]
"""A setting and a method."""


@dataclass(frozen=True)
class Source:
    """An output folder, and those of its rows that a report shows."""

    folder: OutputFolder
    manifest: Manifest
    rows: Sequence[Row]

    @cached_property
    def rows_of(self) -> dict[Name, list[Row]]:
        return _by_name(self.rows)

    @cached_property
    def candidates_of(self) -> dict[Name, list[Candidate]]:
        return _by_name(self.manifest.candidates)

    @cached_property
    def specs(self) -> list[dict[str, Values]]:
        return setting_specs(self.folder, self.manifest)

    def finished(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Record]]:
        return ((row, record) for row in rows if (record := self.folder.record(row.key)) and record.is_finished)


def write_losses(sources: Sequence[Source], file: IO[str]) -> None:
    """One record at a time, as a large study has millions of lines. Epochs count from 1 in each task."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(LOSS_COLUMNS)
    for row, record in (pair for source in sources for pair in source.finished(source.rows)):
        name = as_csv_text(row.setting), as_csv_text(row.method), row.seed
        writer.writerows(
            (*name, task, epoch, as_csv_text(loss), f"{value:.7g}")
            for task, step in enumerate(record.steps, 1)
            for epoch, losses in enumerate(step.losses, 1)
            for loss, value in losses.items()
        )


def confusion(sources: Sequence[Source], setting: str, method: str) -> Confusion | None:
    """Seeds order their classes differently, so the counts are summed by name. The first seed's order is kept."""
    records = [
        record
        for source in sources
        for _, record in source.finished(source.rows_of.get((setting, method), []))
        if record.steps[-1].confusion
    ]
    if not records:
        return None
    classes = list(dict.fromkeys(name for record in records for name in record.trial.class_names))
    place_of = {name: place for place, name in enumerate(classes)}
    counts: Counter[tuple[int, int]] = Counter()
    for record in records:
        places = [place_of[name] for name in record.trial.class_names]
        for true, predicted, count in record.steps[-1].confusion:
            counts[places[true], places[predicted]] += count
    first = records[0].trial
    has_same_tasks = all(record.trial.class_names == first.class_names for record in records)
    ends = [labels.stop for labels in first.task_labels] if has_same_tasks else []
    return Confusion(classes, [(*pair, count) for pair, count in counts.items()], len(records), ends)


def _by_name(entries: Sequence) -> dict[Name, list]:
    found = defaultdict(list)
    for entry in entries:
        found[entry.setting, entry.method].append(entry)
    return dict(found)
