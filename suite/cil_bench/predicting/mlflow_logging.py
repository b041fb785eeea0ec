"""Packs a trained model into a small output folder, and logs that to MLflow. `pyfunc.py` loads it again."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.base.files import write_bytes, write_text
from cil_bench.predicting.find_model import ChosenModel
from cil_bench.predicting.learners import stored_state
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.cache.preparation import plugin_files
from cil_bench.store.checkpoint_names import task_checkpoint
from cil_bench.store.checkpoints import serialise
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record
from cil_bench.tracking.mlflow_model import log_pyfunc

# MLflow stores this name with the model, and imports the module to load it.
LOADER_MODULE = "cil_bench.predicting.pyfunc"
PLUGINS_FOLDER = "plugins"
PLUGIN_NAMES_FILE = "plugins.json"


def log_model(folder: OutputFolder, chosen: ChosenModel, catalogue: Catalogue, tracking_uri: str | None) -> str:
    """Adds the model to its trial's MLflow run, and returns the model's URI."""
    record = folder.record(chosen.key)
    assert record
    if chosen.after_task < len(record.steps):
        raise InputError("a trial's run holds the model after its last task. Load that one, without `after_task`.")
    with tempfile.TemporaryDirectory() as scratch:
        packed = OutputFolder(Path(scratch, "study"))
        _pack_trial(packed, folder.manifest(), chosen, record)
        _pack_plugins(packed, catalogue)
        return log_pyfunc(folder, tracking_uri, chosen.row, record, packed.path, loader=LOADER_MODULE)


def _pack_trial(packed: OutputFolder, study: Manifest, chosen: ChosenModel, record: Record) -> None:
    """Fills `packed` with this one trial: its record, its checkpoint and its pretrained weights. No code is pickled."""
    packed.save_manifest(Manifest(id=study.id, name=study.name, rows=[chosen.row]))
    packed.save_record(record)
    checkpoints = Path(packed.checkpoints)
    checkpoint = serialise({"learner": stored_state(chosen)})
    write_bytes(checkpoints / task_checkpoint(chosen.key, chosen.after_task), checkpoint)
    for entry in chosen.trial.pretrained_entries:
        copy = checkpoints / "inputs" / entry
        copy.parent.mkdir(parents=True, exist_ok=True)
        # The model has loaded. So if its pretrained weights are lost, its checkpoint holds them itself.
        with suppress(FileNotFoundError):
            shutil.copyfile(chosen.storage.local_copy(entry), copy)


def _pack_plugins(packed: OutputFolder, catalogue: Catalogue) -> None:
    for name, content in plugin_files(catalogue.user_plugins).items():
        write_bytes(packed.path / PLUGINS_FOLDER / name, content)
    names = [plugin.path.name for plugin in catalogue.user_plugins]
    write_text(packed.path / PLUGIN_NAMES_FILE, json.dumps(names))
