"""Stands in for the feature store in a dry run: it reads what is there, makes up the rest, and writes nothing."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from cil_bench.base.files import cache_folder
from cil_bench.commands.estimate.shortcuts import Clock, Passes, varied
from cil_bench.commands.estimate.timings import FeaturePass
from cil_bench.data.image_store import open_cached_array
from cil_bench.data.images import Stored
from cil_bench.store.cache.features import FeatureStore, Shard
from cil_bench.training.learner import Learner
from cil_bench.worker.extraction import BATCH_IMAGES, Extraction, shard_rows


class SampledExtraction(Extraction):
    def __init__(self, learner: Learner, clock: Clock, passes: Passes, samples: list[tuple[np.ndarray, float]]) -> None:
        """`samples` passes the real features, and their seconds per image, from one task's learner to the next."""
        super().__init__(learner)
        self._clock = clock
        self._passes = passes
        self._samples = samples

    def lacking(self, entries: Mapping[str, bool], largest_set: int) -> list[FeaturePass]:
        framing = self._learner.trial.framing
        found = []
        arrays = {entry: open_cached_array(entry, framing, cache_folder().joinpath) for entry in entries}
        for flipped in self.views:
            if not (store := self._store(largest_set, flipped)):
                continue
            missing = {
                entry: sum(len(rows) for name, rows in shard_rows(array).items() if not store.has(name))
                for entry, array in arrays.items()
                if entries[entry] or not flipped
            }
            if any(missing.values()):
                features, seconds = self._sample(max(arrays.values(), key=lambda array: len(array.pixels)))
                name = Path(store.folder).name
                size = features[0].nbytes
                found.append(FeaturePass(store=name, missing=missing, image_seconds=seconds, image_bytes=size))
        return found

    def _shard(self, store: FeatureStore, array: Stored, shard: Shard) -> np.ndarray:
        if not array.name:
            return shard[1]()
        if (features := store.read(shard[0])) is None:
            started = self._clock()
            count = len(shard_rows(array)[shard[0]])
            features = varied(torch.from_numpy(self._sample(array)[0]), count).numpy()
            self._clock.set(started)
        return features

    def _sample(self, array: Stored) -> tuple[np.ndarray, float]:
        if not self._samples:
            rows = range(min(len(array.pixels), 3 * BATCH_IMAGES))
            with self._passes.real():
                self._compute(array, rows[:BATCH_IMAGES], flipped=False)
                started = self._clock()
                features = self._compute(array, rows, flipped=False)
            self._samples.append((features, (self._clock() - started) / len(rows)))
        return self._samples[0]
