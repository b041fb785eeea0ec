"""The public face of a trained model. Heavy imports stay inside the functions."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from cil_bench.predicting.choice import Chosen
    from cil_bench.spec.catalogue import Catalogue
    from cil_bench.store.folder import OutputFolder


class TrainedModel:
    """One method's model after its last task, on the CPU. `load_model` makes it.

    `images` is always a list, or any iterable, of paths, Pillow images, uint8 arrays or files' bytes. They may have any
    size, and are scaled and cropped as the study's test images were. One that cannot be read raises `InputError`.
    """

    classes: list[str]
    """The names of the classes, in the order in which they were taught."""
    method: str
    """The method's label in the study."""
    seed: int
    """The seed that trained it."""

    def __init__(self, folder: "OutputFolder", chosen: "Chosen", catalogue: "Catalogue") -> None:
        from cil_bench.predicting.predictor import Predictor

        self.classes, self.method, self.seed = chosen.trial.class_names, chosen.row.method, chosen.row.seed
        self._folder, self._chosen, self._catalogue = folder, chosen, catalogue
        self._predictor = Predictor(chosen, catalogue)

    def __repr__(self) -> str:
        return f"<TrainedModel {self.method}, seed {self.seed}, {len(self.classes)} classes>"

    def predict(self, images: Iterable[Any]) -> list[str]:
        """The name of each image's class."""
        return [self.classes[label] for label in self.scores(images).argmax(1)]

    def scores(self, images: Iterable[Any]) -> "np.ndarray":
        """An array with a row for each image and a column for each of `classes`. The highest score is the prediction.

        They are the method's own scores, such as logits, cosines or negative distances, and not probabilities.
        """
        return self._outputs(images, 0)

    def embed(self, images: Iterable[Any]) -> "np.ndarray":
        """An array with a row for each image: the embedding from which the method's head or classifier works."""
        return self._outputs(images, 1)

    def log_to_mlflow(self, tracking_uri: str | None = None) -> str:
        """Adds the model to its trial's MLflow run, and returns the URI for `mlflow.pyfunc.load_model`.

        Args:
            tracking_uri: An MLflow server or store. By default it is the one in the output folder.
        """
        from cil_bench.predicting.pyfunc import log_model

        return log_model(self._folder, self._chosen, self._catalogue, tracking_uri)

    def _outputs(self, images: Iterable[Any], which: int) -> "np.ndarray":
        """A batch at a time, so a long list is never in memory as pixels."""
        import numpy as np

        from cil_bench.predicting.pixels import framed_pixels

        is_one = isinstance(images, str | bytes | bytearray) or not isinstance(images, Iterable)
        if isinstance(images, np.ndarray) and images.dtype == np.uint8:
            is_one = images.ndim == 2 or (images.ndim == 3 and images.shape[2] in (2, 3, 4))
        trial, rows = self._chosen.trial, []
        pixels = (framed_pixels(image, trial) for image in ([images] if is_one else images))
        while batch := list(islice(pixels, self._predictor.batch_size)):
            rows.append(self._predictor(batch)[which])
        blank = np.zeros((trial.image_size, trial.image_size, 3), np.uint8)
        return np.concatenate(rows) if rows else self._predictor([blank])[which][:0]


def load_model(
    folder: str | os.PathLike[str],
    method: str | None = None,
    seed: int | None = None,
    *,
    setting: str | None = None,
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
        plugins: The Python files or packages of your own that the method uses.

    Raises:
        InputError: If there is no such model, or its checkpoint is lost.
    """
    from cil_bench.predicting.choice import Wanted, choose_model
    from cil_bench.spec.catalogue import Catalogue
    from cil_bench.store.remote_folder import open_folder

    catalogue, stored = Catalogue.installed(), open_folder(os.fspath(folder))
    for plugin in [plugins] if isinstance(plugins, str | os.PathLike) else plugins:
        catalogue.add_file(Path(plugin).expanduser().resolve())
    return TrainedModel(stored, choose_model(stored, Wanted(setting, method, seed), catalogue), catalogue)
