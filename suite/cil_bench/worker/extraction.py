"""Serves a frozen backbone's features from the feature store, and computes those that it lacks."""

import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cil_bench.data.augmentation.batches import Draws, to_images
from cil_bench.data.images import Images, Stored
from cil_bench.data.resampling import framed
from cil_bench.networks.cpu_speedups import packed_linear_layers
from cil_bench.store.cache.features import FeatureStore, Shard
from cil_bench.training.feeder import FEATURE_CACHE_BYTES
from cil_bench.training.learner import Learner

# Raise this when the same weights give other features for the same images.
EXTRACTION_VERSION = 1
# Neither depends on the trial, so features round alike whoever computes them.
SHARD_IMAGES = 100
BATCH_IMAGES = 20
_COUNT_EVERY_SECONDS = 2.0


class Extraction:
    """For one learner whose backbone does not train."""

    def __init__(self, learner: Learner) -> None:
        # The learner holds this, and a cycle would keep its weights in memory beside the next task's.
        self._learner: Learner = weakref.proxy(learner)
        encoder = learner.network.encoder
        self._is_pooled = learner.averages_map
        self._image_bytes = 4 * encoder.channels * (1 if self._is_pooled else int(np.prod(encoder.map_size)))

    def __call__(self, images: Images, flipped: bool) -> Tensor | None:
        """(images, channels, height, width), or `None` if the store cannot serve them."""
        # A part's own arrays have no framing, and go to the network as they are.
        if not images._framing or not (store := self.store(len(images), flipped)):
            return None
        features = None
        for number in np.unique(images._array_of).tolist():
            array = images._arrays[number]
            members = np.flatnonzero(images._array_of == number)
            of_array = [self._shard(store, array, shard) for shard in self._shards(array, flipped)]
            features = np.empty((len(images), *of_array[0].shape[1:]), np.float32) if features is None else features
            features[members] = np.concatenate(of_array)[images.rows[members]]
        return None if features is None else torch.from_numpy(features).to(self._learner.network.device)

    @property
    def views(self) -> list[bool]:
        """Whether each view of the training images that the trial will ask for is the mirrored one."""
        augment = self._learner.trial.train.augment
        return [False, True] if augment.flip and augment.only_flips and not self._learner.never_trains else [False]

    def fill(self, sets: Sequence[Images], flipped: bool) -> Iterator[tuple[int, int]]:
        """Stores the features of all these. Yields how many images are done and due, if any are missing."""
        if not (store := self.store(max(map(len, sets)), flipped)):
            return
        arrays = {array.name: array for images in sets for array in images._arrays if array.name}.values()
        shards = [shard for array in arrays for shard in self._shards(array, flipped)]
        sizes = [len(rows) for array in arrays for rows in shard_rows(array).values()]

        def count() -> tuple[int, int]:
            return sum(size for size, (name, _) in zip(sizes, shards, strict=True) if store.has(name)), sum(sizes)

        if (progress := count())[0] < progress[1]:
            yield progress
            counted = time.monotonic()
            for _ in store.fill(shards):
                if time.monotonic() - counted >= _COUNT_EVERY_SECONDS:
                    yield count()
                    counted = time.monotonic()
            yield count()

    def store(self, images: int, flipped: bool) -> FeatureStore | None:
        """Returns the store for a set of so many images, or `None` if none can serve it.

        It is found anew each time, since a part may have changed the backbone.
        """
        encoder = self._learner.network.encoder
        trial = self._learner.trial
        if not encoder.is_as_built or (not self._is_pooled and images * self._image_bytes > FEATURE_CACHE_BYTES):
            return None
        return FeatureStore(
            {
                "version": EXTRACTION_VERSION,
                "backbone": trial.backbone.name,
                "weights": self._learner.backbone_hash(),
                "pool": "model" if trial.backbone.pool == "model" else "mean" if self._is_pooled else "none",
                "normalize": [encoder.mean.flatten().tolist(), encoder.std.flatten().tolist()],
                **trial.framing._asdict(),
                "flipped": flipped,
                "precision": trial.train.precision,
            }
        )

    def compute(self, pixels: Tensor, flipped: bool) -> Tensor:
        """Returns the features of what `Images.pixels` gives, without reading or writing the store."""
        features = self._compute(Stored.of(pixels.numpy()), range(len(pixels)), flipped)
        return torch.from_numpy(features).to(self._learner.network.device)

    def _shard(self, store: FeatureStore, array: Stored, shard: Shard) -> np.ndarray:
        return store.get(shard) if array.name else shard[1]()

    def _shards(self, array: Stored, flipped: bool) -> list[Shard]:
        return [(name, partial(self._compute, array, rows, flipped)) for name, rows in shard_rows(array).items()]

    @torch.no_grad()
    def _compute(self, array: Stored, rows: range, flipped: bool) -> np.ndarray:
        network = self._learner.network
        trial = self._learner.trial
        features = []
        is_packed = network.device.type == "cpu" and trial.train.precision == "bfloat16"
        was_training = network.training
        network.eval()
        with packed_linear_layers(network.encoder) if is_packed else nullcontext():
            for batch in _split(len(rows), BATCH_IMAGES):
                chosen = np.array(rows[batch.start : batch.stop])
                pixels = torch.from_numpy(array.pixels[chosen]).to(network.device)
                pixels = framed(pixels, torch.from_numpy(array.shapes[chosen]), trial.framing)
                draws = Draws(flipped=torch.ones(len(chosen), dtype=torch.bool) if flipped else None)
                maps = network.feature_map(network.trunk(to_images(pixels, draws)))
                features.append(maps.mean((2, 3), keepdim=True) if self._is_pooled else maps)
        network.train(was_training)
        return torch.cat(features).cpu().numpy()


def shard_sizes(images: Images) -> dict[str, int]:
    """Returns how many images each shard has, by its name, for the shards that hold these images' features."""
    return {name: len(rows) for array in images._arrays for name, rows in shard_rows(array).items()}


def shard_rows(array: Stored) -> dict[str, range]:
    return {f"{array.name}-{rows.start}": rows for rows in _split(len(array.pixels), SHARD_IMAGES)}


def _split(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
