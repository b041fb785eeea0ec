"""Keeps a study from overwriting the tables of one on other data."""

from collections.abc import Callable
from contextlib import suppress

from cil_bench.base.errors import InputError
from cil_bench.data.sources.base import Source
from cil_bench.plan.data_identity import location_digests
from cil_bench.plan.settings import Plan
from cil_bench.spec.trial import Trial
from cil_bench.store.cache.decoded_images import image_entry
from cil_bench.store.folder import OutputFolder


def refuse_other_study(plan: Plan, folder: OutputFolder) -> None:
    """For a folder that the user has not named."""
    if _holds_other_study(plan, folder):
        problem = f"{folder.path} holds the results of a study of this name on other data."
        raise InputError(f"{problem} Give this one another `name`, or a folder with --out.")


def set_aside_other_study(plan: Plan, folder: OutputFolder, say: Callable[[str], None]) -> None:
    if _holds_other_study(plan, folder):
        say(f"This folder held a study on other data. Its tables and records are now in {folder.copy_aside()}")


def _holds_other_study(plan: Plan, folder: OutputFolder) -> bool:
    """Data that was edited in its place is the same study's, and so is data that has moved."""
    if not folder.has_manifest or {*(manifest := folder.manifest()).places} & {*location_digests(plan)}:
        return False
    sources = dict.fromkeys(setting.streams[0].source.whole() for setting in plan.settings)
    finished: dict[tuple[str, int], Trial] = {}
    for row in manifest.rows:
        if (row.setting, row.seed) not in finished and (record := folder.record(row.key)) and record.is_finished:
            finished[row.setting, row.seed] = record.trial
    return bool(finished) and not any(s.absence or _shares_images(t, s) for t in finished.values() for s in sources)


def _shares_images(trial: Trial, source: Source) -> bool:
    for entry in (entry for task in trial.tasks for entry in task if entry.name in source.classes):
        with suppress(InputError):
            fingerprints = source.fingerprint(entry.name, "train"), source.fingerprint(entry.name, "test")
            decoded = {image_entry(files, trial.framing, trial.value_range or ()) for files in fingerprints}
            if decoded & {entry.train, entry.test}:
                return True
    return False
