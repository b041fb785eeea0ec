"""Loads a model that was logged to MLflow. Logged models name this module as their loader, so it must never move."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from cil_bench.base.errors import InputError
from cil_bench.predicting.mlflow_logging import PLUGIN_NAMES_FILE, PLUGINS_FOLDER
from cil_bench.predicting.model import TrainedModel, load_model


class _Pyfunc:
    """Gives a `TrainedModel` the interface that `mlflow.pyfunc` expects."""

    def __init__(self, model: TrainedModel) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Returns each image's `class` and `score`. It takes images as `TrainedModel` does, or a table of them."""
        images = _image_column(model_input) if isinstance(model_input, pd.DataFrame) else model_input
        scores = self.model.scores(images)
        classes = [self.model.classes[label] for label in scores.argmax(1)]
        index = images.index if isinstance(images, pd.Series) else None
        return pd.DataFrame({"class": classes, "score": scores.max(1)}, index=index)


def _load_pyfunc(path: str) -> _Pyfunc:
    """Loads the model that `mlflow_logging` packed into `path`. MLflow calls this function by its name."""
    names = json.loads(Path(path, PLUGIN_NAMES_FILE).read_bytes())
    plugins = [_plugin_path(Path(path, PLUGINS_FOLDER, name)) for name in names]
    return _Pyfunc(load_model(path, plugins=plugins))


def _image_column(table: pd.DataFrame) -> pd.Series:
    if "image" in table:
        return table["image"]
    if len(table.columns) != 1:
        raise InputError("the table must have the images in a column named `image`, or have one column.")
    return table.iloc[:, 0]


def _plugin_path(packed: Path) -> Path:
    """Returns the path from which to load a plug-in: its packed copy, unless this process has imported it already.

    Python holds only one module of a name, so the imported one must serve. `load_model` checks that its code is equal.
    """
    file = getattr(sys.modules.get(packed.stem), "__file__", None)
    if not file:
        return packed
    imported = Path(file)
    return imported.parent if imported.name == "__init__.py" else imported
