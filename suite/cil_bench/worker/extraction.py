"""Serves a frozen backbone's features from the feature store, and computes those that it lacks."""

import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cil_bench.base.placement import APPLE_GPU
from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.data.images import ImageArray, Images
from cil_bench.data.resampling import framed
from cil_bench.networks.cpu_speedups import packed_linear_layers
from cil_bench.store.cache.features import FeatureStore, Shard
from cil_bench.training.feeder import FEATURE_CACHE_BYTES
from cil_bench.training.learner import Learner

# Raise this when the same weights give other features for the same images.
EXTRACTION_VERSION = 1
# A shard is one file of the store. Neither size depends on the trial, so features round alike whoever computes them.
SHARD_IMAGES = 100
BATCH_IMAGES = 20
_COUNT_EVERY_SECONDS = 2.0


class Extraction:
    """Serves the features of one learner whose backbone does not train."""

    def __init__(self, learner: Learner) -> None:
        # The learner holds this, and a cycle would keep its weights in memory beside the next task's.
        self._learner: Learner = weakref.proxy(learner)
        encoder = learner.network.encoder
        self._is_pooled = learner.averages_map
        positions = 1 if self._is_pooled else int(np.prod(encoder.map_size))
        self._image_bytes = np.dtype(np.float32).itemsize * encoder.channels * positions

    def __call__(self, images: Images, flipped: bool) -> Tensor | None:
        """Returns features of shape (images, channels, height, width), or `None` if the store cannot serve them."""
        # A part's own arrays have no framing, and go to the network as they are.
        if not images._framing:
            return None
        store = self.store(len(images), flipped)
        if not store:
            return None
        features = None
        for number in np.unique(images._array_of).tolist():
            array = images._arrays[number]
            members = np.flatnonzero(images._array_of == number)
            of_array = [self._shard(store, array, shard) for shard in self._shards(array, flipped)]
            if features is None:
                features = np.empty((len(images), *of_array[0].shape[1:]), np.float32)
            features[members] = np.concatenate(of_array)[images.rows[members]]
        return None if features is None else torch.from_numpy(features).to(self._learner.network.device)

    @property
    def views(self) -> list[bool]:
        """The values of `flipped` with which the trial will ask for its training images."""
        augment = self._learner.trial.train.augment
        trains_on_mirror_images = augment.flip and augment.only_flips and not self._learner.never_trains
        return [False, True] if trains_on_mirror_images else [False]

    def fill(self, sets: Sequence[Images], flipped: bool) -> Iterator[tuple[int, int]]:
        """Stores the features of all these sets. If any are missing, it yields how many images are done and due."""
        store = self.store(max(map(len, sets)), flipped)
        if not store:
            return
        arrays = {}
        for images in sets:
            arrays.update({array.name: array for array in images._arrays if array.name})
        shards = []
        sizes = {}
        for array in arrays.values():
            shards += self._shards(array, flipped)
            sizes.update({name: len(rows) for name, rows in shard_rows(array).items()})
        due = sum(sizes.values())

        def count_done() -> int:
            # The store is asked, since other workers may be filling it too.
            return sum(size for name, size in sizes.items() if store.has(name))

        done = count_done()
        if done == due:
            return
        yield done, due
        counted_at = time.monotonic()
        for _ in store.fill(shards):
            if time.monotonic() - counted_at >= _COUNT_EVERY_SECONDS:
                yield count_done(), due
                counted_at = time.monotonic()
        yield count_done(), due

    def store(self, images: int, flipped: bool) -> FeatureStore | None:
        """Returns the store for the backbone as it is now, since a part may have changed it.

        It returns `None` if the backbone was rebuilt, or if the maps of so many `images` would not fit in memory.
        """
        encoder = self._learner.network.encoder
        trial = self._learner.trial
        is_too_large = not self._is_pooled and images * self._image_bytes > FEATURE_CACHE_BYTES
        if is_too_large or not encoder.is_as_built:
            return None
        pool = "mean" if self._is_pooled else "none"
        if trial.backbone.pool == "model":
            pool = "model"
        # A CPU has no TF32, so its features serve either setting.
        device = self._learner.network.device.type
        is_rounded = trial.train.tf32 and device == "cuda"
        return FeatureStore(
            {
                "version": EXTRACTION_VERSION,
                "backbone": trial.backbone.name,
                "weights": self._learner.backbone_hash(),
                "pool": pool,
                "normalize": [encoder.mean.flatten().tolist(), encoder.std.flatten().tolist()],
                **trial.framing._asdict(),
                "flipped": flipped,
                "precision": trial.train.precision,
                **({"tf32": True} if is_rounded else {}),
                # A run on a Mac's CPU must not depend on what its GPU has stored.
                **({"device": device} if device == APPLE_GPU else {}),
            }
        )

    def compute(self, pixels: Tensor, flipped: bool) -> Tensor:
        """Returns the features of what `Images.pixels` gives, without reading or writing the store."""
        features = self._compute(ImageArray.of(pixels.numpy()), range(len(pixels)), flipped)
        return torch.from_numpy(features).to(self._learner.network.device)

    def _shard(self, store: FeatureStore, array: ImageArray, shard: Shard) -> np.ndarray:
        """Returns one shard's features. Those of an array without a name are computed each time."""
        _, compute = shard
        return store.get(shard) if array.name else compute()

    def _shards(self, array: ImageArray, flipped: bool) -> list[Shard]:
        """Returns the name of each of the array's shards, with the function that computes it."""
        return [(name, partial(self._compute, array, rows, flipped)) for name, rows in shard_rows(array).items()]

    @torch.no_grad()
    def _compute(self, array: ImageArray, rows: range, flipped: bool) -> np.ndarray:
        """Runs these rows of the array through the backbone."""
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
    """Returns the size of each shard that holds features of these images, by the shard's name."""
    sizes = {}
    for array in images._arrays:
        sizes.update({name: len(rows) for name, rows in shard_rows(array).items()})
    return sizes


def shard_rows(array: ImageArray) -> dict[str, range]:
    """Returns the array's rows that each of its shards holds, by the shards' names."""
    return {f"{array.name}-{rows.start}": rows for rows in _split(len(array.pixels), SHARD_IMAGES)}


def _split(count: int, size: int) -> list[range]:
    """Cuts `range(count)` into ranges of `size`. The last may be shorter."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]
