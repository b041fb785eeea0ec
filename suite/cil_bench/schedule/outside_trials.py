"""Describes the trials that a user's own loop trains, and keeps their rows in the study's tables.

Such a trial has a record like any other, and a small file in the folder `outside/` that says which row it is. Every run
of the spec reads those files, and keeps the rows that were scored on the spec's present data.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from cil_bench.base.files import write_text
from cil_bench.base.hashing import digest
from cil_bench.plan.settings import PlannedStream, Setting
from cil_bench.plugin import Model
from cil_bench.schedule.data_facts import data_facts
from cil_bench.spec.schema import Memory
from cil_bench.spec.training import Train
from cil_bench.spec.trial import Component, Trial
from cil_bench.store.cache.decoded_images import StreamToDecode
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.folder import OutputFolder, default_folder
from cil_bench.store.records import Record, Row
from cil_bench.store.stored_trials import StoredTrials

_FOLDER = "outside"


class OutsideTrial(Model):
    """Holds what the user has said of one seed of a method that is trained outside.

    Attributes:
        holds_out: Whether the validation images are kept from its training images.
        memory: Its budget of stored images, if it stores any.
        tuning: How its values were chosen, in words.
    """

    setting: str
    method: str
    seed: int
    holds_out: bool
    memory: Memory | None
    tuning: str

    def stream(self, setting: Setting) -> PlannedStream:
        (stream,) = [stream for stream in setting.streams if stream.seed == self.seed]
        return stream if self.holds_out else stream.without_validation

    def trial(self, prepared: PreparedPlan, setting: Setting) -> Trial:
        """Returns its description, which has the setting's data and backbone, and nothing of the spec's methods."""
        stream = self.stream(setting)
        prepared.images.prepare([StreamToDecode(stream, is_search=False)], uncropped_too=False)
        # The backbone says which table the row is in, so it is taken from a method that has the spec's own.
        entries = setting.resolver.spec.methods
        index = next((index for index, entry in enumerate(entries) if not entry.backbone), 0)
        method = replace(setting.methods[index], train=Train(online=setting.is_online))
        template = prepared.trial(method, stream, "float32", is_search=False)
        return template.changed(
            outside=f"{self.setting}: {self.method}",
            backbone=template.backbone.model_copy(update={"frozen": [], "frozen_batch_norm": False, "pool": "model"}),
            head=Component(name="outside", version="1", options={}),
            parts=[],
            first_task_parts=[],
            starts_over=None,
            threads=1,
            memory=self.memory,
            memory_bytes=None,
        )

    def save(self, folder: OutputFolder, record: Record) -> None:
        """Stores the finished trial, in place of any earlier one of its setting, method and seed."""
        if earlier := folder.record(record.trial.key):
            folder.keep_replaced(earlier)
            record = record.model_copy(update={"attempt": earlier.attempt + 1})
        folder.save_record(record)
        readable = default_folder(self.method).name
        name = f"{readable}-seed-{self.seed}-{digest(self.setting, self.method)[:8]}.json"
        write_text(folder.path / _FOLDER / name, self.model_dump_json(indent=1))


class OutsideRows:
    """Finds the rows of an output folder that were trained outside on the data of the prepared plan."""

    def __init__(self, prepared: PreparedPlan, folder: OutputFolder) -> None:
        self._prepared = prepared
        self._folder = folder
        self._settings = {setting.name: setting for setting in prepared.plan.settings}
        self._rows_by_content: dict[bytes, Row | None] = {}

    def among(self, rows: list[Row]) -> list[Row]:
        """Returns the spec's rows, with those that were trained outside after the others of their setting."""
        found = [row for file in (self._folder.path / _FOLDER).glob("*.json") if (row := self._row_in(file))]
        found.sort(key=lambda row: (row.method, row.seed))
        places = {name: place for place, name in enumerate(self._settings)}
        return sorted([*rows, *found], key=lambda row: places[row.setting])

    def _row_in(self, file: Path) -> Row | None:
        content = file.read_bytes()
        if content not in self._rows_by_content:
            self._rows_by_content[content] = None
            with suppress(ValidationError):
                self._rows_by_content[content] = self._row_of(OutsideTrial.model_validate_json(content))
        return self._rows_by_content[content]

    def _row_of(self, outside: OutsideTrial) -> Row | None:
        """Returns `None` if the spec now lacks its setting or seed, has other data, or has a method of its label."""
        setting = self._settings.get(outside.setting)
        if not setting or outside.seed not in setting.resolver.spec.seeds:
            return None
        if outside.method in [method.label for method in setting.methods]:
            return None
        trial = self._stored.under_stored_key(outside.trial(self._prepared, setting))
        if not self._folder.has_record_file(trial.key):
            return None
        return Row(
            **data_facts(self._prepared, setting, outside.stream(setting)),
            method=outside.method,
            track="exemplars" if outside.memory else "exemplar_free",
            memory=outside.memory.title if outside.memory else "",
            tuning=outside.tuning,
            reconstruction=False,
            trained_outside=True,
            backbone=trial.backbone_title,
            key=trial.key,
        )

    @cached_property
    def _stored(self) -> StoredTrials:
        return StoredTrials(self._folder, self._prepared.plan.catalogue)
