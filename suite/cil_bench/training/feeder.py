"""Turns sets of images into batches, and remembers what frozen layers made of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from cil_bench.data.augmentation.batches import Draws, cropped, to_images
from cil_bench.data.images import Batch, Images
from cil_bench.data.resampling import framed
from cil_bench.networks.network import Network
from cil_bench.spec.training import Train
from cil_bench.spec.trial import Framing
from cil_bench.training.recent_trunks import recalled, trunk_name

FEATURE_CACHE_BYTES = 2**30
# Images that fit are copied to such a device once. On a CPU they stay in the cache that all trials share.
RESIDENT_BYTES = {"cuda": 2**29}


@dataclass(frozen=True)
class CachedFeatures:
    """A batch's cached features. `None` means that they must be computed."""

    trunk: Tensor | None = None
    teacher_map: Callable[[Network], Tensor | None] = lambda teacher: None
    stored: Tensor | None = None
    """All that the head reads of a backbone that does not train: its feature map, or that map's mean."""


Extractor = Callable[[Images, bool], Tensor | None]
"""Gives the stored features of a set of images or of their mirror images, if it can."""


class Feeder:
    """Serves one task's training, which has one teacher, or the evaluation, which has none."""

    def __init__(self, train: Train, extractor: Extractor | None = None) -> None:
        self._train = train
        self.extractor = extractor
        self.batch_size = train.batch_size
        self._features: WeakKeyDictionary[Images, dict[tuple[str, bool], Tensor | None]] = WeakKeyDictionary()
        self._resident: WeakKeyDictionary[Images, dict[bool, tuple[Tensor, Tensor]]] = WeakKeyDictionary()

    def plain(self, images: Images, network: Network) -> Iterator[tuple[Batch, CachedFeatures]]:
        """In order and unaugmented."""
        trunks = cache(partial(self._trunks, images, network))
        stored = self._stored(images, network)
        is_frozen = not network.encoder.trainable_parameters()
        for indices in self._in_order(images):
            # A backbone that could train must give gradients to a part that asks for them.
            features = _select(stored, indices, None) if not torch.is_grad_enabled() or is_frozen else None
            cached = CachedFeatures(_select(trunks, indices, None) if features is None else None, stored=features)
            yield self._batch(images, indices, Draws(), network.device), cached

    def shuffled(
        self, images: Images, network: Network, generator: torch.Generator, may_cache: bool
    ) -> Iterator[tuple[Batch, CachedFeatures]]:
        """One augmented epoch. Features are cached only if an image has no views but itself and its mirror image."""
        augment = self._train.augment
        has_few_views = may_cache and augment.only_flips
        passes = [torch.randperm(len(images), generator=generator) for _ in range(self._train.passes(len(images)))]
        batches = list(torch.cat(passes).split(self._train.batch_size))
        if len(batches) > 1 and len(batches[-1]) == 1:
            # One image would give batch norm poor statistics.
            batches[-2:] = [torch.cat(batches[-2:])]
        trunks = cache(partial(self._trunks, images, network))
        stored = self._stored(images, network)
        is_frozen = not network.encoder.trainable_parameters()
        for indices in batches:
            draws = Draws.sample(augment, len(indices), generator)
            cached = CachedFeatures()
            if has_few_views and is_frozen and (features := _select(stored, indices, draws.flipped)) is not None:
                cached = CachedFeatures(stored=features)
            elif has_few_views:
                trunk = _select(trunks, indices, draws.flipped)
                cached = CachedFeatures(trunk, partial(self._teacher_map, images, indices, draws.flipped))
            yield self._batch(images, indices, draws, network.device), cached

    def augmented(self, images: Images, indices: Tensor, network: Network) -> Batch:
        """By torch's global random numbers."""
        draws = Draws.sample(self._train.augment, len(indices), torch.default_generator)
        return self._batch(images, indices, draws, network.device)

    def _in_order(self, images: Images) -> tuple[Tensor, ...]:
        return torch.arange(len(images)).split(self._train.batch_size) if len(images) else ()

    def _stored(self, images: Images, network: Network) -> Callable[[bool], Tensor | None]:
        """Those of a frozen backbone are kept. Any other's are asked for again, as a part may have changed it."""
        views = {} if network.encoder.trainable_parameters() else self._features.setdefault(images, {})

        def view(flipped: bool) -> Tensor | None:
            if ("stored", flipped) not in views:
                features = self.extractor(images, flipped) if self.extractor else None
                if features is None or self._held_bytes() + features.nbytes > FEATURE_CACHE_BYTES:
                    return features
                views["stored", flipped] = features
            return views["stored", flipped] if is_as_built else None

        is_as_built = self.extractor and network.encoder.is_as_built
        return cache(view)

    def _held_bytes(self) -> int:
        return sum(view.nbytes for known in self._features.values() for view in known.values() if view is not None)

    def _batch(self, images: Images, indices: Tensor, draws: Draws, device: torch.device) -> Batch:
        remembered = {name: values[indices].to(device, non_blocking=True) for name, values in images.remembered.items()}
        labels = images.labels[indices].to(device, non_blocking=True)
        return Batch._deferred(partial(self._images, images, indices, draws, device), labels, remembered, indices)

    def _images(self, images: Images, indices: Tensor, draws: Draws, device: torch.device) -> Tensor:
        """They are enlarged on the device."""
        pixels, shapes = self._on_device(images, indices, draws.crop is not None, device)
        framing = images._framing or Framing(pixels.shape[1], pixels.shape[1])
        pixels = cropped(pixels, shapes, framing.size, draws) if draws.crop else framed(pixels, shapes, framing)
        return to_images(pixels, draws)

    def _on_device(self, images: Images, rows: Tensor, uncropped: bool, device: torch.device) -> tuple[Tensor, Tensor]:
        """Stored pixels, and their shapes, which stay on the CPU."""
        forms = self._resident.setdefault(images, {})
        if uncropped in forms:
            pixels, shapes = forms[uncropped]
            return pixels[rows.to(device, non_blocking=True)], shapes[rows]
        pixels, shapes = images._raw(rows, uncropped)
        held = sum(resident.nbytes for of_set in self._resident.values() for resident, _ in of_set.values())
        if held + pixels[0].nbytes * len(images) <= RESIDENT_BYTES.get(device.type, 0):
            all_pixels, all_shapes = images._raw(torch.arange(len(images)), uncropped)
            forms[uncropped] = all_pixels.to(device, non_blocking=True), all_shapes
        return pixels.to(device, non_blocking=True), shapes

    def _fresh_trunk(self, images: Images, network: Network, flipped: bool, indices: Tensor) -> Tensor:
        draws = Draws(flipped=torch.ones(len(indices), dtype=torch.bool) if flipped else None)
        return network.trunk(self._batch(images, indices, draws, network.device).images)

    def _trunks(self, images: Images, network: Network, flipped: bool) -> Tensor | None:
        if not network.encoder.has_trunk:
            return None
        name = partial(trunk_name, network, images, flipped, self._train.batch_size)
        return self._view(images, "trunk", flipped, partial(self._fresh_trunk, images, network, flipped), name)

    def _teacher_map(self, images: Images, indices: Tensor, flipped: Tensor | None, teacher: Network) -> Tensor | None:
        def maps(mirrored: bool) -> Tensor | None:
            def compute(rows: Tensor) -> Tensor:
                trunks = self._trunks(images, teacher, mirrored)
                trunk = self._fresh_trunk(images, teacher, mirrored, rows) if trunks is None else trunks[rows]
                return teacher.feature_map(trunk)

            return self._view(images, "teacher", mirrored, compute)

        return None if teacher.encoder.may_offer_extras else _select(maps, indices, flipped)

    def _view(
        self,
        images: Images,
        layer: str,
        flipped: bool,
        compute: Callable[[Tensor], Tensor],
        shared_name: Callable[[], str | None] = lambda: None,
    ) -> Tensor | None:
        """All images' features in one view, or `None` if both views would not fit."""
        views = self._features.setdefault(images, {})
        if (layer, flipped) not in views:
            room = (FEATURE_CACHE_BYTES - self._held_bytes()) // (1 if flipped else 2)
            features = recalled(shared_name(), partial(self._whole, images, compute, room))
            views[layer, flipped] = features if features is not None and features.nbytes <= room else None
        return views[layer, flipped]

    @torch.no_grad()
    def _whole(self, images: Images, compute: Callable[[Tensor], Tensor], room: int) -> Tensor | None:
        """In order, so that their rounding does not depend on who asked first."""
        first, *others = self._in_order(images)
        features = compute(first)
        return torch.cat([features, *map(compute, others)]) if features[0].nbytes * len(images) <= room else None


def _select(view: Callable[[bool], Tensor | None], indices: Tensor, flipped: Tensor | None) -> Tensor | None:
    """Some images' features, each from the view that the image is in."""
    if (upright := view(False)) is None:
        return None
    rows = indices.to(upright.device, non_blocking=True)
    if flipped is None:
        return upright[rows]
    if (mirrored := view(True)) is None:
        return None
    is_flipped = flipped.to(upright.device, non_blocking=True).view(-1, *[1] * (upright.ndim - 1))
    return torch.where(is_flipped, mirrored[rows], upright[rows])
