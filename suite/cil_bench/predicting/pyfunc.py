"""A trained model as an MLflow model. Logged models name this module as their loader, so it must never move."""

import json
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from cil_bench.base.errors import InputError
from cil_bench.base.files import write_bytes, write_text
from cil_bench.predicting.choice import Chosen
from cil_bench.predicting.learners import stored_state
from cil_bench.predicting.model import TrainedModel, load_model
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.checkpoint_names import task_checkpoint
from cil_bench.store.checkpoints import serialise
from cil_bench.store.folder import OutputFolder
from cil_bench.store.preparation import plugin_files
from cil_bench.store.records import Manifest, Record

_PLUGINS = "plugins"


def log_model(folder: OutputFolder, chosen: Chosen, catalogue: Catalogue, uri: str | None) -> str:
    from cil_bench.tracking.mlflow_model import log_pyfunc

    record = folder.record(chosen.key)
    assert record
    with tempfile.TemporaryDirectory() as scratch:
        _write_small_folder(OutputFolder(Path(scratch, "study")), folder.manifest(), chosen, record, catalogue)
        return log_pyfunc(folder, uri, chosen.row, record, Path(scratch, "study"), loader=__name__)


def _write_small_folder(
    small: OutputFolder, whole: Manifest, chosen: Chosen, record: Record, catalogue: Catalogue
) -> None:
    """An output folder with this one trial and all that it needs. It holds no pickled code."""
    small.save_manifest(Manifest(id=whole.id, name=whole.name, rows=[chosen.row]))
    small.save_record(record)
    checkpoints = Path(small.checkpoints)
    write_bytes(checkpoints / task_checkpoint(chosen.key, chosen.step), serialise({"learner": stored_state(chosen)}))
    if weights := chosen.trial.weights:
        (copy := checkpoints / "inputs" / weights).parent.mkdir(parents=True)
        # If they are lost, the checkpoint is an old one that has them: the model has loaded.
        with suppress(FileNotFoundError):
            shutil.copyfile(chosen.storage.local_copy(weights), copy)
    for name, content in plugin_files(catalogue.user_plugins).items():
        write_bytes(small.path / _PLUGINS / name, content)
    write_text(small.path / f"{_PLUGINS}.json", json.dumps([plugin.path.name for plugin in catalogue.user_plugins]))


class _Pyfunc:
    def __init__(self, model: TrainedModel) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Takes images as `TrainedModel` does, or a table with a column `image`. Gives a `class` and `score` each."""
        if isinstance(model_input, pd.DataFrame):
            if "image" not in model_input and len(model_input.columns) != 1:
                raise InputError("the table must have the images in a column named `image`, or have one column.")
            model_input = model_input.get("image", model_input.iloc[:, 0])
        scores = self.model.scores(model_input)
        columns = {"class": [self.model.classes[label] for label in scores.argmax(1)], "score": scores.max(1)}
        return pd.DataFrame(columns, index=model_input.index if isinstance(model_input, pd.Series) else None)


def _load_pyfunc(path: str) -> _Pyfunc:
    names = json.loads(Path(path, f"{_PLUGINS}.json").read_bytes())
    return _Pyfunc(load_model(path, plugins=[_imported(name) or Path(path, _PLUGINS, name) for name in names]))


def _imported(plugin: str) -> Path | None:
    """Python has one module of a name. If this process has the plug-in, that must serve; its hash is checked."""
    if not (file := getattr(sys.modules.get(Path(plugin).stem), "__file__", None)):
        return None
    return Path(file).parent if Path(file).name == "__init__.py" else Path(file)
