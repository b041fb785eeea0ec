"""Turns sets of images into batches, and caches what frozen layers make of them.

Four kinds of features are cached, each for a whole set of images:

| Kind | Is | Spares |
|---|---|---|
| `trunk` | the output of the backbone's frozen first stages | those stages |
| `teacher` | the teacher's feature map | the teacher's backbone |
| `bare` | the feature map while every adapter is idle | the pass for a prompt's query |
| `stored` | what the feature store on the disk has of a backbone that does not train | the whole backbone |

An image has two views that can be cached: itself and its mirror image. Any other augmentation rules caching out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from cil_bench.base.placement import to_device
from cil_bench.data.augmentation.transforms import Draws, cropped, to_images
from cil_bench.data.images import Batch, Images, RawImages
from cil_bench.data.resampling import framed
from cil_bench.networks.network import Network
from cil_bench.spec.training import Train
from cil_bench.spec.trial import Framing
from cil_bench.training.frozen_layer_cache import recalled, trunk_name

FEATURE_CACHE_BYTES = 2**30
# Images that fit are copied to such a device once. On a CPU they stay in the cache that all trials share.
RESIDENT_BYTES = {"cuda": 2**29}
# Images that are decoded on demand are requested so many batches before their turn.
_BATCHES_AHEAD = 3

# Returns the stored features of a set of images, or of their mirror images if given `True`. `None` if it cannot.
Extractor = Callable[[Images, bool], Tensor | None]

# Returns one set's features of one kind, or its mirror images' if given `True`. `None` if they are not cached.
_Views = Callable[[bool], Tensor | None]
# A "probe" is the bare map of a set's first image alone.
_Kind = Literal["trunk", "teacher", "bare", "probe", "stored"]


@dataclass(frozen=True)
class CachedFeatures:
    """A batch's cached features. `None` means that they must be computed.

    Attributes:
        trunk: The output of the backbone's frozen first stages.
        teacher_map: Returns the feature map of the teacher that it is given. It does no work until a part asks.
        stored: All that the head reads of a backbone that does not train: its feature map, or that map's mean.
        bare_map: The feature map of a pass in which every adapter is idle.
    """

    trunk: Tensor | None = None
    teacher_map: Callable[[Network], Tensor | None] = lambda teacher: None
    stored: Tensor | None = None
    bare_map: Tensor | None = None

    def recall_bare_map(self, deciding: dict[str, Tensor], run: Callable[[], Tensor]) -> Tensor:
        """Returns `bare_map` in place of running a pass, if every adapter is idle. It serves as a `Recall`."""
        return run() if deciding or self.bare_map is None else self.bare_map


class Feeder:
    """Makes the batches of one task's training, which has one teacher, or of the evaluation, which has none.

    What it caches of a set of images is freed together with that set.
    """

    def __init__(self, train: Train, extractor: Extractor | None = None) -> None:
        self._train = train
        self.extractor = extractor
        self.batch_size = train.batch_size
        # For each set, its features by kind and by whether they are mirrored. `None` marks those that did not fit.
        self._features: WeakKeyDictionary[Images, dict[tuple[_Kind, bool], Tensor | None]] = WeakKeyDictionary()
        # For each set, its pixels on the device, by whether they are uncropped.
        self._resident: WeakKeyDictionary[Images, dict[bool, RawImages]] = WeakKeyDictionary()

    def plain(
        self, images: Images, network: Network, batch_size: int | None = None
    ) -> Iterator[tuple[Batch, CachedFeatures]]:
        """Yields the images in order and unaugmented."""
        trunks = cache(partial(self._trunks, images, network))
        stored_views = self._stored_views(images, network)
        is_frozen = not network.encoder.trainable_parameters()
        for indices, upcoming in _with_upcoming(self._in_order(images, batch_size)):
            stored = None
            # A backbone that could train must give gradients to a part that asks for them.
            if is_frozen or not torch.is_grad_enabled():
                stored = _of_batch(stored_views, indices, flipped=None)
            trunk = _of_batch(trunks, indices, flipped=None) if stored is None else None
            yield self._batch(images, indices, Draws(), network.device, upcoming), CachedFeatures(trunk, stored=stored)

    def shuffled(
        self, images: Images, network: Network, generator: torch.Generator, may_cache: bool
    ) -> Iterator[tuple[Batch, CachedFeatures]]:
        """Yields one epoch's augmented batches. Pass `may_cache=False` if their images will be changed afterwards."""
        augment = self._train.augment
        batches = self._shuffled_indices(len(images), generator)
        trunks = cache(partial(self._trunks, images, network))
        stored_views = self._stored_views(images, network)
        bare_views = cache(partial(self._bare_views, images, network))
        is_frozen = not network.encoder.trainable_parameters()

        def cached_features(indices: Tensor, flipped: Tensor | None) -> CachedFeatures:
            if not may_cache or not augment.only_flips:
                return CachedFeatures()
            stored = _of_batch(stored_views, indices, flipped) if is_frozen else None
            if stored is not None:
                return CachedFeatures(stored=stored)
            trunk = _of_batch(trunks, indices, flipped)
            teacher_map = partial(self._teacher_map, images, indices, flipped)
            return CachedFeatures(trunk, teacher_map, bare_map=_of_batch(bare_views(), indices, flipped))

        for indices, upcoming in _with_upcoming(batches):
            draws = Draws.sample(augment, len(indices), generator)
            cached = cached_features(indices, draws.flipped)
            yield self._batch(images, indices, draws, network.device, upcoming), cached

    def augmented(self, images: Images, indices: Tensor, network: Network) -> Batch:
        """Returns a batch of these images, augmented by torch's global random numbers."""
        draws = Draws.sample(self._train.augment, len(indices), torch.default_generator)
        return self._batch(images, indices, draws, network.device)

    def _in_order(self, images: Images, batch_size: int | None = None) -> tuple[Tensor, ...]:
        """Returns the indices of each batch of an unshuffled pass."""
        if not len(images):
            return ()
        return torch.arange(len(images)).split(batch_size or self.batch_size)

    def _shuffled_indices(self, count: int, generator: torch.Generator) -> list[Tensor]:
        """Returns the indices of each batch of an epoch, which may pass over the `count` images several times."""
        passes = [torch.randperm(count, generator=generator) for _ in range(self._train.passes(count))]
        batches = list(torch.cat(passes).split(self.batch_size))
        if len(batches) > 1 and len(batches[-1]) < self._train.smallest_batch:
            batches[-2:] = [torch.cat(batches[-2:])]
        return batches

    def _batch(
        self, images: Images, indices: Tensor, draws: Draws, device: torch.device, upcoming: Sequence[Tensor] = ()
    ) -> Batch:
        remembered = {name: to_device(values[indices], device) for name, values in images.remembered.items()}
        labels = to_device(images.labels[indices], device)
        make_images = partial(self._images, images, indices, draws, device, upcoming)
        return Batch._deferred(make_images, labels, remembered, indices)

    def _images(
        self, images: Images, indices: Tensor, draws: Draws, device: torch.device, upcoming: Sequence[Tensor]
    ) -> Tensor:
        """Returns a batch's (batch, 3, size, size) floats. They are resized and augmented on the device."""
        uncropped = draws.crop is not None
        if uncropped not in self._resident.get(images, {}):
            images._request([indices, *upcoming], uncropped)
        raw = self._on_device(images, indices, uncropped, device)
        side = raw.pixels.shape[1]
        # A part's own images have no framing, and keep their size.
        framing = images._framing or Framing(side, side)
        if draws.crop:
            pixels = cropped(raw.pixels, raw.shapes, framing.size, draws)
        else:
            pixels = framed(raw.pixels, raw.shapes, framing)
        return to_images(pixels, draws)

    def _on_device(self, images: Images, indices: Tensor, uncropped: bool, device: torch.device) -> RawImages:
        """Returns some images' raw pixels on the device, and their shapes on the CPU.

        If the whole set fits on the device, it is copied there for the batches to come.
        """
        resident = self._resident.setdefault(images, {})
        if uncropped in resident:
            whole = resident[uncropped]
            return RawImages(whole.pixels[to_device(indices, device)], whole.shapes[indices])
        raw = images._raw(indices, uncropped)
        bytes_of_set = raw.pixels[0].nbytes * len(images)
        if self._resident_bytes() + bytes_of_set <= RESIDENT_BYTES.get(device.type, 0):
            whole = images._raw(torch.arange(len(images)), uncropped)
            resident[uncropped] = RawImages(to_device(whole.pixels, device), whole.shapes)
        return RawImages(to_device(raw.pixels, device), raw.shapes)

    def _resident_bytes(self) -> int:
        return sum(raw.pixels.nbytes for of_set in self._resident.values() for raw in of_set.values())

    def _feature_bytes(self) -> int:
        views = [view for of_set in self._features.values() for view in of_set.values()]
        return sum(view.nbytes for view in views if view is not None)

    def _stored_views(self, images: Images, network: Network) -> _Views:
        """Returns a function that gives the set's stored features, during one pass over it.

        A frozen backbone's are kept for later passes. Any other's are asked for again, as a part may have changed it.
        """
        is_frozen = not network.encoder.trainable_parameters()
        known = self._features.setdefault(images, {}) if is_frozen else {}
        # Features that were kept are void once a part has hooked or rebuilt the backbone.
        is_valid = self.extractor is not None and network.encoder.is_as_built

        def view(flipped: bool) -> Tensor | None:
            if ("stored", flipped) not in known:
                features = self.extractor(images, flipped) if self.extractor else None
                if features is None or self._feature_bytes() + features.nbytes > FEATURE_CACHE_BYTES:
                    return features
                known["stored", flipped] = features
            return known["stored", flipped] if is_valid else None

        return cache(view)

    def _trunks(self, images: Images, network: Network, flipped: bool) -> Tensor | None:
        """Returns what the frozen stages make of the whole set, or `None` if there are none or it would not fit."""
        if not network.encoder.has_trunk:
            return None
        compute = partial(self._fresh_trunk, images, network, flipped)
        shared_name = partial(trunk_name, network, images, flipped, self.batch_size)
        return self._cached_view(images, "trunk", flipped, compute, shared_name)

    def _fresh_trunk(self, images: Images, network: Network, flipped: bool, indices: Tensor) -> Tensor:
        return network.trunk(self._view(images, network, flipped, indices))

    def _view(self, images: Images, network: Network, flipped: bool, indices: Tensor) -> Tensor:
        """Returns these images unaugmented, or their mirror images."""
        draws = Draws(flipped=torch.ones(len(indices), dtype=torch.bool) if flipped else None)
        return self._batch(images, indices, draws, network.device).images

    def _bare_views(self, images: Images, network: Network) -> _Views:
        """Returns a function that gives the set's feature maps while every adapter is idle, during one epoch."""
        # Both views are computed whole, which pays only if training shows an image more often than that.
        if self._train.times_shown(len(images)) <= self._train.augment.views or not network.encoder.has_bare_pass:
            return lambda flipped: None

        def compute(flipped: bool, indices: Tensor) -> Tensor:
            return network._bare_map(self._view(images, network, flipped, indices))

        # An earlier phase or a hook may have changed the weights, which one image is enough to show.
        known = self._features.setdefault(images, {})
        probe = compute(False, torch.arange(1))
        earlier = known.get(("probe", False))
        if earlier is None or not torch.equal(probe, earlier):
            known.pop(("bare", False), None)
            known.pop(("bare", True), None)
            known["probe", False] = probe
        return lambda flipped: self._cached_view(images, "bare", flipped, partial(compute, flipped))

    def _teacher_map(self, images: Images, indices: Tensor, flipped: Tensor | None, teacher: Network) -> Tensor | None:
        """Returns a batch's rows of the teacher's cached feature maps, or `None` if the teacher must run."""
        # Only the map is cached, so extras would be lost.
        if teacher.encoder.may_offer_extras:
            return None
        return _of_batch(partial(self._teacher_maps, images, teacher), indices, flipped)

    def _teacher_maps(self, images: Images, teacher: Network, flipped: bool) -> Tensor | None:
        def compute(indices: Tensor) -> Tensor:
            trunks = self._trunks(images, teacher, flipped)
            trunk = self._fresh_trunk(images, teacher, flipped, indices) if trunks is None else trunks[indices]
            return teacher.feature_map(trunk)

        return self._cached_view(images, "teacher", flipped, compute)

    def _cached_view(
        self,
        images: Images,
        kind: _Kind,
        flipped: bool,
        compute: Callable[[Tensor], Tensor],
        shared_name: Callable[[], str | None] = lambda: None,
    ) -> Tensor | None:
        """Returns the whole set's features in one view, or `None` if they do not fit into the cache.

        `compute` gives the features of a batch's indices. Under its `shared_name`, the result passes to later trials.
        """
        known = self._features.setdefault(images, {})
        if (kind, flipped) not in known:
            room = FEATURE_CACHE_BYTES - self._feature_bytes()
            if not flipped:
                # The upright view is asked for first, and must leave as much room for the mirrored one.
                room //= 2
            features = recalled(shared_name(), partial(self._compute_all, images, compute, room))
            fits = features is not None and features.nbytes <= room
            known[kind, flipped] = features if fits else None
        return known[kind, flipped]

    @torch.no_grad()
    def _compute_all(self, images: Images, compute: Callable[[Tensor], Tensor], room: int) -> Tensor | None:
        """Computes the whole set's features, unless the first batch shows that they need more than `room` bytes.

        It goes through them in order, so that their rounding does not depend on which batch asked first.
        """
        first_batch, *other_batches = self._in_order(images)
        first = compute(first_batch)
        if first[0].nbytes * len(images) > room:
            return None
        return torch.cat([first, *map(compute, other_batches)])


def _with_upcoming(batches: Sequence[Tensor]) -> Iterator[tuple[Tensor, Sequence[Tensor]]]:
    """Yields each batch's indices, with those of the next few batches."""
    for number, indices in enumerate(batches, 1):
        yield indices, batches[number : number + _BATCHES_AHEAD]


def _of_batch(views: _Views, indices: Tensor, flipped: Tensor | None) -> Tensor | None:
    """Returns a batch's rows of a set's features, taking the mirrored view where `flipped` is true.

    Returns `None` if a view that it needs is not cached.
    """
    upright = views(False)
    if upright is None:
        return None
    rows = to_device(indices, upright.device)
    if flipped is None:
        return upright[rows]
    mirrored = views(True)
    if mirrored is None:
        return None
    one_for_each_image = [len(flipped)] + [1] * (upright.ndim - 1)
    is_flipped = to_device(flipped, upright.device).view(one_for_each_image)
    return torch.where(is_flipped, mirrored[rows], upright[rows])
