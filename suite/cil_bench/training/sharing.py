"""Decides whether a first task's training may be shared.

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
    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on
        self.obstacles: dict[str, bool] = {}
        """What keeps the training from being shared, and whether that goes against a part's declaration."""

    def note(self, obstacle: str, is_fault: bool = False) -> None:
        if self.is_on:
            self.obstacles[obstacle] = is_fault

    def watch_later_options(self, options: PartOptions) -> None:
        kind = type(options)

        def read(instance: PartOptions, name: str) -> Any:
            # Dumping or copying the options reads all of them at once.
            for option in kind.later_options if name == "__dict__" else kind.later_options & {name}:
                self.note(f"{kind.name} reads its later option `{option}` in the first task")
            return object.__getattribute__(instance, name)

        if self.is_on and kind.later_options:
            watched = type(kind.__name__, (kind,), {"__module__": kind.__module__, "__getattribute__": read})
            object.__setattr__(options, "__class__", watched)

    @contextmanager
    def expecting_no_change(self, what: str, *watched: object) -> Iterator[None]:
        """Around the code of a part that declares `first_task = False`."""
        before = _outline([watched, torch_settings()], set()) if self.is_on else None
        yield
        if self.is_on and _outline([watched, torch_settings()], set()) != before:
            self.note(what, is_fault=True)


def _outline(value: Any, seen: set[int]) -> object:
    """Differs after a change to any weight, module, hook or attribute that can be reached from `value`."""
    if isinstance(value, int | float | str | range | torch.dtype | None):
        return repr(value)
    if isinstance(value, dict):
        return [(_outline(key, seen), _outline(item, seen)) for key, item in value.items()]
    if isinstance(value, list | tuple | set):
        return [_outline(item, seen) for item in value]
    if id(value) in seen or not isinstance(value, nn.Module | Tensor):
        return id(value)
    seen.add(id(value))
    if isinstance(value, nn.Module):
        return type(value), _outline({**vars(value), "training": None}, seen)
    content = zlib.crc32(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return id(value), value.shape, value.requires_grad, bool(value._backward_hooks), content
