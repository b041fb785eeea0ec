"""Times a backbone's frozen layers apart. A real run passes each image through them once, and keeps the output."""

from functools import partial

import torch
from torch import Tensor

from cil_bench.commands.estimate.meters import Stopwatch
from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.data.images import Images
from cil_bench.networks.network import Network
from cil_bench.store.cache.features import FeatureStore
from cil_bench.training.feeder import Extractor
from cil_bench.training.learner import Learner
from cil_bench.worker.extraction import Extraction

# The features of each sample, and their seconds for one image. The short runs share them in place of the feature store.
SampleFeatures = dict[object, tuple[Tensor, float]]


class FrozenLayers:
    """Measures the seconds and the bytes of one image's pass through the frozen layers. Both are 0 if there are none.

    If the whole backbone is frozen, `stores` has the feature store of each view that was asked for, by whether that is
    mirrored. Otherwise the layers are the backbone's trunk, whose outputs a worker keeps in memory.
    """

    def __init__(self, task_size: int, stopwatch: Stopwatch, features: SampleFeatures) -> None:
        self.stores: dict[bool, FeatureStore] = {}
        self.seconds_per_image = 0.0
        self.bytes_per_image = 0
        self._task_size = task_size
        self._stopwatch = stopwatch
        self._features = features

    def extractor(self, learner: Learner) -> Extractor:
        """Returns what serves the learner its features, from memory, and with the stopwatch left out."""
        return partial(self._extract, Extraction(learner))

    def _extract(self, extraction: Extraction, images: Images, flipped: bool) -> Tensor | None:
        with self._stopwatch.left_out():
            store = extraction.store(self._task_size, flipped)
            if store is None or not len(images):
                return None
            self.stores[flipped] = store
            pixels = images.pixels(torch.arange(len(images)))
            key = (store.folder, hash(pixels.numpy().tobytes()))
            if key not in self._features:
                started = self._stopwatch.read()
                features = extraction.compute(pixels, flipped)
                self._features[key] = (features, (self._stopwatch.read() - started) / len(images))
            features, seconds = self._features[key]
            # The quickest pass counts, since the first has to choose its kernels.
            self.seconds_per_image = min(seconds, self.seconds_per_image or seconds)
            self.bytes_per_image = features[0].nbytes
            return features

    @torch.no_grad()
    def time_trunk(self, network: Network, images: Images) -> None:
        """Times one batch's pass through the trunk, if there is one and the feature store does not serve instead."""
        if self.stores or not network.encoder.has_trunk:
            return
        started = self._stopwatch.read()
        pixels = images.pixels(torch.arange(len(images))).to(network.device)
        outputs = network.trunk(to_images(pixels, Draws()))
        self.seconds_per_image = (self._stopwatch.read() - started) / len(images)
        self.bytes_per_image = outputs[0].nbytes
