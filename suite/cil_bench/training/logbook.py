"""Collects the numbers that parts record with `ctx.log`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

from torch import Tensor


class Logbook:
    """Holds one task's logged numbers. Those of one name that arrive before the next `close` are averaged.

    Attributes:
        entries: The closed entries. Each has an `epoch`, a `name` and a `value`.
    """

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []
        self._totals: dict[str, Tensor | float] = {}
        self._counts: Counter[str] = Counter()
        self._is_muted = False

    def add(self, name: str, value: float | Tensor) -> None:
        """Notes a number. A tensor stays on its device, because reading it would make the step wait for the GPU."""
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"ctx.log takes a name and then a number, and {name!r} is no name.")
        number: Tensor | float
        if isinstance(value, Tensor) and value.numel() == 1:
            number = value.detach().float().reshape(())
        elif isinstance(value, Real):
            number = float(value)
        else:
            given = f"a tensor of shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            raise TypeError(f"ctx.log takes one number, and '{name}' is {given}.")
        if not self._is_muted:
            self._totals[name] = number + self._totals.get(name, 0.0)
            self._counts[name] += 1

    def close(self, epoch: int) -> None:
        """Makes an entry for each name that has been logged since the last call."""
        for name, total in self._totals.items():
            self.entries.append({"epoch": epoch, "name": name, "value": float(total) / self._counts[name]})
        self._totals.clear()
        self._counts.clear()

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Drops whatever is logged within the block."""
        self._is_muted = True
        try:
            yield
        finally:
            self._is_muted = False
