"""Runs a stored learner on prepared images, by the path that its evaluation took."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.predicting.find_model import ChosenModel
from cil_bench.predicting.learners import stored_learner
from cil_bench.predicting.pixels import framed_pixels
from cil_bench.spec.catalogue import Catalogue


class Prediction(NamedTuple):
    """A batch's `scores`, of shape (images, classes), and its `embeddings`, of shape (images, features)."""

    scores: np.ndarray
    embeddings: np.ndarray


class Predictor:
    """Restores a model on the CPU, and predicts with it a batch at a time."""

    def __init__(self, chosen: ChosenModel, catalogue: Catalogue) -> None:
        with _restoring_random_state():
            self._learner = stored_learner(chosen, catalogue, torch.device("cpu"))
        self.trial = chosen.trial
        self.batch_size = chosen.trial.train.batch_size

    @torch.no_grad()
    def predict_batch(self, pixels: Sequence[np.ndarray]) -> Prediction:
        """Returns the prediction for one batch of images, which `framed_pixels` has prepared."""
        images = to_images(torch.from_numpy(np.stack(pixels)), Draws())
        output = self._learner.output_for(images)
        scores = self._learner.scores(output)
        return Prediction(scores.float().numpy(), output.embedding.float().numpy())

    def predict_in_batches(self, images: Iterable[object]) -> Iterator[Prediction]:
        """Yields a prediction for each batch of the user's images, so a long list is never in memory as pixels."""
        pixels = (framed_pixels(image, self.trial) for image in images)
        batch = list(islice(pixels, self.batch_size))
        if not batch:
            yield self._empty_prediction()
        while batch:
            yield self.predict_batch(batch)
            batch = list(islice(pixels, self.batch_size))

    def _empty_prediction(self) -> Prediction:
        """Returns arrays without rows. A blank image tells how many columns they have."""
        size = self.trial.image_size
        blank = self.predict_batch([np.zeros((size, size, 3), np.uint8)])
        return Prediction(blank.scores[:0], blank.embeddings[:0])


@contextmanager
def _restoring_random_state() -> Iterator[None]:
    """Puts the random generators back as they were. Building a learner seeds them, and here they are the caller's."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
