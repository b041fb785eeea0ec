"""Looks up a method's rows, search trials and records in one output folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from cil_bench.report.stored_specs import setting_specs
from cil_bench.spec.values import Values
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Record, Row

SettingAndMethod = tuple[str, str]
_Entry = TypeVar("_Entry", Row, Candidate)


@dataclass(frozen=True)
class FolderRows:
    """An output folder with its manifest, and those of its `rows` that a report shows."""

    folder: OutputFolder
    manifest: Manifest
    rows: Sequence[Row]

    @cached_property
    def rows_of(self) -> dict[SettingAndMethod, list[Row]]:
        """Each method's rows, of which there is one for each seed."""
        return _by_setting_and_method(self.rows)

    @cached_property
    def candidates_of(self) -> dict[SettingAndMethod, list[Candidate]]:
        """The trials of each method's search."""
        return _by_setting_and_method(self.manifest.candidates)

    @cached_property
    def specs(self) -> list[dict[str, Values]]:
        """The spec of each setting, for each file that may be the study's spec."""
        return setting_specs(self.folder, self.manifest)

    def finished(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Record]]:
        """Yields those of the rows whose trials have finished, each with its record."""
        for row in rows:
            record = self.folder.record(row.key)
            if record and record.is_finished:
                yield row, record


def _by_setting_and_method(entries: Sequence[_Entry]) -> dict[SettingAndMethod, list[_Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.setting, entry.method].append(entry)
    return dict(grouped)
