"""Lets a dry run skip the backbone's passes and most training steps, and keeps the time that they would take.

What comes out is no result. It must reach no checkpoint and no cache, so dry runs have a process of their own.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from cil_bench.networks.network import Network
from cil_bench.training import feeder
from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.feeder import Feeder
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.training.phase import Phase

# For how long a pass and a phase's steps are timed.
PASS_SECONDS = 0.2
STEP_SECONDS = 0.8
# Hooks run after every epoch for this long, and for enough epochs to meet those that act in every tenth.
HOOK_SECONDS = 3.0
HOOK_EPOCHS = 11
_SPREAD = 0.3


class Clock:
    """Shows the time that the real run would have reached."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.skipped = 0.0

    def __call__(self) -> float:
        if self._device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() + self.skipped

    def set(self, now: float) -> None:
        self.skipped += now - self()


@dataclass
class _Pace:
    """The first call of a kind is slow, so it counts only if it is too long to repeat."""

    calls: int = 0
    images: int = 0
    seconds: float = 0.0

    def note(self, images: int, seconds: float) -> None:
        if self.calls == 1:
            self.images = 0
            self.seconds = 0.0
        self.calls = self.calls + 1
        self.images = self.images + images
        self.seconds = self.seconds + seconds

    def is_known(self, enough: float) -> bool:
        return self.seconds > enough and (self.calls > 1 or self.seconds > 10 * enough)

    def of(self, images: int) -> float:
        return images * self.seconds / self.images


def varied(features: Tensor, count: int) -> Tensor:
    """`count` feature maps like these. They differ from each other, and as a group from those of other calls."""
    noise = partial(torch.randn, device=features.device)
    factors = (noise(count, features.shape[1], 1, 1) + noise(features.shape[1], 1, 1)).mul_(_SPREAD).exp_()
    return _repeated(features, count) * factors


def _repeated(values: Tensor, count: int) -> Tensor:
    return values[torch.arange(count, device=values.device) % len(values)]


class Passes:
    """Once a pass without gradients has been timed, it gives variations of its last real output."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._is_real = False
        self._paces: dict[object, _Pace] = defaultdict(_Pace)
        self._outputs: dict[object, Any] = {}
        self.trunk_seconds = 0.0
        self.trunk_bytes = 0
        """Of trunks that a worker would remember. Their time is not on the clock."""

    @contextmanager
    def shortened(self) -> Iterator[None]:
        def shortcut(real: Callable[..., Any]) -> Callable[..., Any]:
            return lambda network, inputs: self._pass(real, network, inputs)

        with ExitStack() as stack:
            for name in ("trunk", "feature_map", "_encode"):
                stack.enter_context(patch.object(Network, name, shortcut(getattr(Network, name))))
            stack.enter_context(patch.object(feeder, "recalled", self._remembered_trunk))
            yield

    @contextmanager
    def real(self) -> Iterator[None]:
        was_real = self._is_real
        self._is_real = True
        try:
            yield
        finally:
            self._is_real = was_real

    def _pass(self, real: Callable[..., Any], network: Network, inputs: Tensor) -> Any:
        if self._is_real or torch.is_grad_enabled():
            with self.real():
                return real(network, inputs)
        # A network that grows with the tasks is timed again in each.
        size = len(network.tasks) if grows(network) else 0
        kind = (real, size, inputs.shape[1:], len(inputs).bit_length())
        count = len(inputs)
        started = self._clock()
        if not (pace := self._paces[kind]).is_known(PASS_SECONDS):
            with self.real():
                output = real(network, inputs)
            pace.note(count, self._clock() - started)
            self._outputs[kind] = output
            return output
        output = self._like(self._outputs[kind], count, is_trunk=real.__name__ == "trunk")
        self._clock.set(started + pace.of(count))
        return output

    def _like(self, output: Any, count: int, is_trunk: bool) -> Any:
        if isinstance(output, Tensor):
            return _repeated(output, count) if is_trunk else varied(output, count)
        maps, extras = output
        by_image = {name: _repeated(value, count) for name, value in extras.items() if value.shape[:1] == (len(maps),)}
        return varied(maps, count), extras | by_image

    def _remembered_trunk(self, name: str | None, compute: Callable[[], Tensor | None]) -> Tensor | None:
        started = self._clock()
        features = compute()
        if name and features is not None:
            self.trunk_seconds += self._clock() - started
            self.trunk_bytes += features.nbytes
            self._clock.set(started)
        return features


def grows(network: Network) -> bool:
    return network.head.expands_encoder or bool(network.encoder.adapters)


class ShortTraining(TaskTraining):
    """Takes a few steps of each phase. It never stops early."""

    def __init__(self, learner: Learner, ctx: Context, clock: Clock, is_timed: bool) -> None:
        super().__init__(learner, ctx)
        self._clock = clock
        self._is_timed = is_timed
        self._paces: dict[int, _Pace] = defaultdict(_Pace)
        self._hooks: dict[int, list[float]] = defaultdict(list)
        """By phase: what each epoch took besides its steps."""
        self._waited = self._step_seconds = 0.0
        self._validation_seconds: dict[int, list[float]] = defaultdict(list)

    def _steps(self, phase: Phase, feeder: Feeder) -> Iterator[TrainingStep]:
        pace = self._paces[self._phase]
        left = len(phase.data) * self.settings.passes(len(phase.data))
        if not self._has_pace(pace):
            started = self._clock()
            for step in super()._steps(phase, feeder):
                yield step
                images = min(left, self.settings.batch_size)
                left -= images
                # The first step fills the caches, and a phase's last may be small.
                if pace.calls < 2 or images == self.settings.batch_size or not left:
                    pace.note(images, self._clock() - started)
                if self._has_pace(pace):
                    break
                started = self._clock()
            else:
                return
        self._clock.skipped += pace.of(left)

    def _has_pace(self, pace: _Pace) -> bool:
        return pace.calls > 1 and pace.seconds > STEP_SECONDS if self._is_timed else pace.calls > 0

    def _train_epoch(self, phase: Phase) -> dict[str, float]:
        started = self._clock()
        losses = super()._train_epoch(phase)
        self._step_seconds = self._clock() - started
        return losses

    def _validation_loss(self) -> float:
        started = self._clock()
        earlier = self._validation_seconds[self._phase]
        if len(earlier) < 2:
            super()._validation_loss()
            earlier.append(self._clock() - started)
        self._clock.set(started + earlier[-1])
        return -float(self.ctx.epoch)

    def _epoch_leaves_more(self, phase: Phase) -> bool:
        hooks = self._hooks[self._phase]
        pace = self._paces[self._phase]
        has_seen_enough = self._waited > HOOK_SECONDS and len(hooks) >= HOOK_EPOCHS if self._is_timed else bool(hooks)
        left = self._phase_start + phase.epochs - self.ctx.epoch
        if has_seen_enough and left > 1 and (self._has_pace(pace) or not pace.calls):
            # The last epoch still runs, as parts may wait for it.
            self._clock.skipped += (left - 1) * (self._step_seconds + sum(hooks[1:]) / max(len(hooks) - 1, 1))
            self.losses += [{} for _ in range(left - 1)]
            self.ctx.epoch += left - 1
        began = time.perf_counter()
        started = self._clock()
        goes_on = super()._epoch_leaves_more(phase)
        hooks.append(self._clock() - started - self._step_seconds)
        self._waited += time.perf_counter() - began
        return goes_on
