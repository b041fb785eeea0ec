"""Turns sets of images into batches, and remembers what the frozen trunk made of them."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from cil_bench.data.augment import Draws, to_images
from cil_bench.data.images import Batch, Images
from cil_bench.networks.network import Network
from cil_bench.spec.schema import Train

TRUNK_CACHE_BYTES = 2**30
# Images that fit are copied to such a device once. On a CPU they stay in the cache that all trials share.
RESIDENT_BYTES = {"cuda": 2**29}


class Feeder:
    """Yields each batch with its trunk features where they are known, and `None` where they must be computed."""

    def __init__(self, train: Train) -> None:
        self._train = train
        self._trunks: WeakKeyDictionary[Images, dict[bool, Tensor]] = WeakKeyDictionary()
        self._resident: WeakKeyDictionary[Images, Tensor] = WeakKeyDictionary()

    def plain(self, images: Images, network: Network) -> Iterator[tuple[Batch, Tensor | None]]:
        """In order and unaugmented."""
        trunks = self._trunks_of(images, network, flipped=False)
        for indices in self._in_order(images):
            known = None if trunks is None else trunks[int(indices[0]) : int(indices[-1]) + 1].clone()
            yield self._batch(images, indices, Draws(), network.device), known

    def shuffled(
        self, images: Images, network: Network, generator: torch.Generator, reuse_trunk: bool
    ) -> Iterator[tuple[Batch, Tensor | None]]:
        """One augmented epoch."""
        augment = self._train.augment
        upright = mirrored = None
        if reuse_trunk and not augment.crop_padding and not augment.brightness:
            upright = self._trunks_of(images, network, flipped=False)
            mirrored = self._trunks_of(images, network, flipped=augment.flip)
        batches = list(torch.randperm(len(images), generator=generator).split(self._train.batch_size))
        if len(batches) > 1 and len(batches[-1]) == 1:
            # Batch normalisation cannot train on one image.
            batches[-2:] = [torch.cat(batches[-2:])]
        for indices in batches:
            draws = Draws.sample(augment, len(indices), generator)
            known = None
            if upright is not None and mirrored is not None:
                on_device = indices.to(network.device, non_blocking=True)
                known = upright[on_device]
                if draws.flipped is not None:
                    flipped = draws.flipped.to(network.device, non_blocking=True)
                    known = torch.where(flipped.view(-1, *[1] * (known.ndim - 1)), mirrored[on_device], known)
            yield self._batch(images, indices, draws, network.device), known

    def _in_order(self, images: Images) -> tuple[Tensor, ...]:
        return torch.arange(len(images)).split(self._train.batch_size) if len(images) else ()

    def _batch(self, images: Images, indices: Tensor, draws: Draws, device: torch.device) -> Batch:
        if images in self._resident:
            pixels = self._resident[images][indices.to(device, non_blocking=True)]
        else:
            pixels = images.pixels(indices).to(device, non_blocking=True)
            held = sum(resident.nbytes for resident in self._resident.values())
            if held + pixels[0].nbytes * len(images) <= RESIDENT_BYTES.get(device.type, 0):
                self._resident[images] = images.pixels(torch.arange(len(images))).to(device)
        return Batch(to_images(pixels, draws), images.labels[indices].to(device, non_blocking=True))

    @torch.no_grad()
    def _trunks_of(self, images: Images, network: Network, flipped: bool) -> Tensor | None:
        if not network.encoder.has_trunk or not len(images):
            return None
        views = self._trunks.setdefault(images, {})
        if flipped not in views:
            # A view is computed whole and in order, so its rounding does not depend on who asked first.
            computed: list[Tensor] = []
            for indices in self._in_order(images):
                draws = Draws(flipped=torch.ones(len(indices), dtype=torch.bool) if flipped else None)
                computed.append(network.trunk(self._batch(images, indices, draws, network.device).images))
                if 2 * computed[0][0].nbytes * len(images) > self._room(images):
                    return None
            views[flipped] = torch.cat(computed)
        return views[flipped]

    def _room(self, images: Images) -> int:
        others = [views for known, views in self._trunks.items() if known is not images]
        return TRUNK_CACHE_BYTES - sum(trunks.nbytes for views in others for trunks in views.values())
