"""Finds a planned trial among those that an output folder holds.

A trial's identity is a hash of its whole description, so it changes whenever descriptions gain an option. Records,
checkpoints and MLflow runs are never renamed for that. Their identities are computed again on opening, and a planned
trial takes the key under which it is already stored.
"""

from functools import cached_property

from pydantic import ValidationError

from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Component, Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Record


class StoredTrials:
    def __init__(self, folder: OutputFolder, catalogue: Catalogue) -> None:
        self._folder = folder
        self._catalogue = catalogue
        folder.plugin_versions.recognise(catalogue.user_plugins)
        folder.plugin_versions.refuse_unlisted_edits(catalogue.user_plugins)

    def under_stored_key(self, trial: Trial) -> Trial:
        if self._folder.has_record_file(trial.identity):
            return trial
        key = self._keys_by_identity.get(trial.identity)
        return trial.changed(stored_key=key) if key else trial

    def record(self, key: str) -> Record | None:
        """The record, with its trial described as it would be if it were planned now."""
        record = self._folder.record(key)
        return record and record.model_copy(update={"trial": self._completed(record.trial, key)})

    @cached_property
    def _keys_by_identity(self) -> dict[str, str]:
        """Only of the trials that are stored under another key."""
        records = [record for key in self._folder.record_keys() if (record := self.record(key))]
        # Descriptions that once differed may now be equal. The one that got furthest comes last, and so stays.
        records.sort(key=lambda record: len(record.steps))
        return {record.trial.identity: record.trial.key for record in records if record.trial.stored_key}

    def _completed(self, trial: Trial, key: str) -> Trial:
        """With the options that its head and parts have gained since, at their defaults.

        Whoever changes a component's numbers raises its version, so at an equal version those defaults change nothing.
        """
        try:
            completed = trial.changed(
                head=self._with_new_options(trial.head),
                parts=[self._with_new_options(part) for part in trial.parts],
                first_task_parts=[self._with_new_options(part, for_first_task=True) for part in trial.first_task_parts],
                memory=self._catalogue.memory_of(trial),
                stored_key=None,
            )
        except (KeyError, ValidationError):
            # This study lacks one of its plug-ins, or has another form of it, and so cannot plan this trial.
            return trial
        return completed if completed.identity == key else completed.changed(stored_key=key)

    def _with_new_options(self, component: Component, for_first_task: bool = False) -> Component:
        kind = self._catalogue.heads.get(component.name) or self._catalogue.parts[component.name]
        left_out = set(getattr(kind, "later_options", ())) if for_first_task else set()
        # Without validation, as the first task's parts are stored without their later options.
        defaults = kind.model_construct().model_dump(exclude=left_out)
        return component.model_copy(update={"options": defaults | component.options})
