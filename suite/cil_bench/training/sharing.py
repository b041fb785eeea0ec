"""Decides whether a first task's training may be shared with other trials.

Trials share it if they agree in what their parts declare to matter there. A declaration can be wrong, so the training
is watched: if anything else could have had a say in it, the trial neither takes a shared one nor offers its own.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from cil_bench.plugin import PartOptions
from cil_bench.training.torch_settings import torch_settings


class SharingWatch:
    """Collects the reasons why one learner's first task cannot be shared.

    Attributes:
        is_on: True until the first task's training is over.
        obstacles: Each reason in words, and whether it is a fault that `cil-bench check` should fail.
    """

    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on
        self.obstacles: dict[str, bool] = {}

    def note(self, obstacle: str, is_fault: bool = False) -> None:
        if self.is_on:
            self.obstacles[obstacle] = is_fault

    def watch_later_options(self, options: PartOptions) -> None:
        """Notes an obstacle whenever one of the part's `later_options` is read. The part still gets its true value."""
        part = options.name

        def note_read(option: str) -> None:
            self.note(f"{part} reads its later option `{option}` in the first task")

        if self.is_on:
            options._report_later_reads(note_read)

    @contextmanager
    def expecting_no_change(self, fault: str, *watched: object) -> Iterator[None]:
        """Notes `fault` if the block changes `watched` or torch's settings.

        The block is the code of a part that declares `first_task = False`.
        """
        if not self.is_on:
            yield
            return
        before = _fingerprint([watched, torch_settings()], set())
        yield
        after = _fingerprint([watched, torch_settings()], set())
        if after != before:
            self.note(fault, is_fault=True)


def _fingerprint(value: Any, seen: set[int]) -> object:
    """Returns plain data that differs after a change to any weight, module, hook or attribute within `value`."""
    if isinstance(value, int | float | str | range | torch.dtype | None):
        return repr(value)
    if isinstance(value, dict):
        return [(_fingerprint(key, seen), _fingerprint(item, seen)) for key, item in value.items()]
    if isinstance(value, list | tuple | set):
        return [_fingerprint(item, seen) for item in value]
    if id(value) in seen or not isinstance(value, nn.Module | Tensor):
        return id(value)
    seen.add(id(value))
    if isinstance(value, nn.Module):
        # The loop sets the mode of every module itself, so a part may leave it changed.
        attributes = vars(value) | {"training": None}
        return type(value), _fingerprint(attributes, seen)
    as_bytes = value.detach().cpu().contiguous().flatten().view(torch.uint8)
    checksum = zlib.crc32(as_bytes.numpy().data)
    return id(value), value.shape, value.requires_grad, bool(value._backward_hooks), checksum
