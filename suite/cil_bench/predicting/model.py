"""`load_model` and `TrainedModel`, with which a program uses a model that a study has trained.

`import cil_bench` imports this module, and must be quick. So the slow imports stay inside the functions.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from cil_bench.predicting.find_model import ChosenModel
    from cil_bench.spec.catalogue import Catalogue
    from cil_bench.store.folder import OutputFolder


class TrainedModel:
    """One method's model after one of its tasks, on the CPU. `load_model` makes it.

    ```python
    model = cil_bench.load_model("runs/birds", method="icarl")
    model.predict(["garden.jpg", "pier.jpg"])  # ['Blue_Jay', 'Herring_Gull']
    ```

    `predict`, `scores` and `embed` take a list, or any iterable, of images. An image is a path, a Pillow image, a uint8
    array or a file's bytes. It may have any size, and is scaled and cropped as the study's test images were. One that
    cannot be read raises `InputError`.

    Attributes:
        classes: The names of the classes, in the order in which they were taught.
        method: The method's label in the study.
        seed: The seed that trained the model.
        after_task: How many tasks it has been taught.
    """

    classes: list[str]
    method: str
    seed: int
    after_task: int

    def __init__(self, folder: "OutputFolder", chosen: "ChosenModel", catalogue: "Catalogue") -> None:
        from cil_bench.predicting.predictor import Predictor

        self.classes = chosen.class_names
        self.method = chosen.row.method
        self.seed = chosen.row.seed
        self.after_task = chosen.after_task
        self._folder = folder
        self._chosen = chosen
        self._catalogue = catalogue
        self._predictor = Predictor(chosen, catalogue)

    def __repr__(self) -> str:
        return f"<TrainedModel {self.method}, seed {self.seed}, {len(self.classes)} classes>"

    def predict(self, images: Iterable[Any]) -> list[str]:
        """Returns the name of each image's class."""
        return [self.classes[label] for label in self.scores(images).argmax(1)]

    def scores(self, images: Iterable[Any]) -> "np.ndarray":
        """Returns an array with a row for each image and a column for each of `classes`.

        The highest score is the prediction. The scores are the method's own, such as logits, cosines or negative
        distances, and not probabilities.
        """
        import numpy as np

        batches = self._predictor.predict_in_batches(_as_several(images))
        return np.concatenate([batch.scores for batch in batches])

    def embed(self, images: Iterable[Any]) -> "np.ndarray":
        """Returns an array with a row for each image: the embedding on which the method's classifier works."""
        import numpy as np

        batches = self._predictor.predict_in_batches(_as_several(images))
        return np.concatenate([batch.embeddings for batch in batches])

    def log_to_mlflow(self, tracking_uri: str | None = None) -> str:
        """Adds the model to its trial's MLflow run, and returns the URI for `mlflow.pyfunc.load_model`.

        Args:
            tracking_uri: An MLflow server or store. By default it is the one in the output folder.
        """
        from cil_bench.predicting.mlflow_logging import log_model

        return log_model(self._folder, self._chosen, self._catalogue, tracking_uri)


def load_model(
    folder: str | os.PathLike[str],
    method: str | None = None,
    seed: int | None = None,
    *,
    setting: str | None = None,
    after_task: int | None = None,
    plugins: Iterable[str | os.PathLike[str]] = (),
) -> TrainedModel:
    """Loads a model that a study has trained. It needs the folder's checkpoints, and neither the spec nor the data.

    ```python
    model = cil_bench.load_model("runs/birds", method="icarl", seed=0)
    model.predict(["garden.jpg"])  # ['Blue_Jay']
    ```

    Args:
        folder: The study's output folder, or its URI.
        method: A method's label. By default it is the one with the highest mean `final_acc`, bounds aside.
        seed: By default the first that has finished.
        setting: A setting's name, as in `results.csv`. It is needed if the spec has a `matrix`.
        after_task: The task after which the model is taken, counted from 1. By default it is the last.
        plugins: The Python files or packages of your own that the method uses.

    Raises:
        InputError: If there is no such model, or its checkpoint is lost.
    """
    from cil_bench.predicting.find_model import WantedModel, choose_model
    from cil_bench.spec.catalogue import Catalogue
    from cil_bench.store.remote_folder import open_folder

    stored = open_folder(os.fspath(folder))
    if isinstance(plugins, str | os.PathLike):
        plugins = [plugins]
    catalogue = Catalogue.installed()
    for plugin in plugins:
        catalogue.add_file(Path(plugin).expanduser().resolve())
    chosen = choose_model(stored, WantedModel(setting, method, seed, after_task), catalogue)
    return TrainedModel(stored, chosen, catalogue)


def _as_several(images: Any) -> Iterable[Any]:
    """Puts a single image into a list. A path, bytes and an array are iterable too, but not over images."""
    from cil_bench.predicting.pixels import is_image_array

    is_single = isinstance(images, str | bytes | bytearray) or is_image_array(images)
    if is_single or not isinstance(images, Iterable):
        return [images]
    return images
