"""Runs a stored learner on prepared images, by the path that its evaluation took."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from cil_bench.data.augmentation.batches import Draws, to_images
from cil_bench.predicting.choice import Chosen
from cil_bench.predicting.learners import stored_learner
from cil_bench.spec.catalogue import Catalogue


class Predictor:
    def __init__(self, chosen: Chosen, catalogue: Catalogue) -> None:
        with _sparing_random_numbers():
            self._learner = stored_learner(chosen, catalogue, torch.device("cpu"))
        self.batch_size = chosen.trial.train.batch_size

    @torch.no_grad()
    def __call__(self, pixels: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """One batch's (images, classes) scores and (images, features) embeddings."""
        output = self._learner.network(to_images(torch.from_numpy(np.stack(pixels)), Draws()))
        return self._learner.scores(output).float().numpy(), output.embedding.float().numpy()


@contextmanager
def _sparing_random_numbers() -> Iterator[None]:
    """Building a learner seeds the generators, which here are the caller's."""
    python = random.getstate()
    numpy = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
