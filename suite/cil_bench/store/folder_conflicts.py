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
from cil_bench.store.records import Manifest


def refuse_other_study(plan: Plan, folder: OutputFolder) -> None:
    """Refuses a default folder that holds a study on other data, since the user has not chosen that folder."""
    if _holds_other_study(plan, folder):
        problem = f"{folder.path} holds the results of a study of this name on other data."
        raise InputError(f"{problem} Give this one another `name`, or a folder with --out.")


def set_aside_other_study(plan: Plan, folder: OutputFolder, say: Callable[[str], None]) -> None:
    """Copies a study on other data to `earlier/`, before this one takes over the folder that the user has named."""
    if _holds_other_study(plan, folder):
        say(f"This folder held a study on other data. Its tables and records are now in {folder.copy_aside()}")


def _holds_other_study(plan: Plan, folder: OutputFolder) -> bool:
    """Tells whether the folder has finished trials on data that is neither in the plan's place nor has its images.

    So data that was edited in its place is still the same study's, and so is data that has moved.
    """
    if not folder.has_manifest:
        return False
    manifest = folder.manifest()
    if set(manifest.places) & set(location_digests(plan)):
        return False
    trials = _one_finished_trial_per_seed(folder, manifest)
    if not trials:
        return False
    sources = dict.fromkeys(setting.streams[0].source.whole() for setting in plan.settings)
    if any(source.absence for source in sources):
        # Images that are not there yet may turn out to be the same.
        return False
    return not any(_shares_images(trial, source) for trial in trials for source in sources)


def _one_finished_trial_per_seed(folder: OutputFolder, manifest: Manifest) -> list[Trial]:
    """Returns a finished trial for each setting and seed that has one. The other methods saw the same classes."""
    trials: dict[tuple[str, int], Trial] = {}
    for row in manifest.rows:
        if (row.setting, row.seed) in trials:
            continue
        record = folder.record(row.key)
        if record and record.is_finished:
            trials[row.setting, row.seed] = record.trial
    return list(trials.values())


def _shares_images(trial: Trial, source: Source) -> bool:
    """Tells whether some class of the trial has the same training files or the same test files in `source`."""
    shared_classes = [entry for task in trial.tasks for entry in task if entry.name in source.classes]
    for entry in shared_classes:
        with suppress(InputError):
            fingerprints = [source.fingerprint(entry.name, "train"), source.fingerprint(entry.name, "test")]
            decoded = {image_entry(files, trial.framing, trial.value_range or ()) for files in fingerprints}
            if entry.train in decoded or entry.test in decoded:
                return True
    return False
