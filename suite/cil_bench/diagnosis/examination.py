"""Trains a method in one go, restored from a checkpoint wherever a run could be, and on a stand-in for a GPU."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from cil_bench.data.augment import Draws, to_images
from cil_bench.data.images import Images
from cil_bench.data.stream import task_images
from cil_bench.diagnosis.stand_in import DEVICE, DeviceError, StandIn
from cil_bench.diagnosis.watchers import FrozenWatcher, GradientWatcher, NameWatcher, StepWatcher
from cil_bench.files import cache_folder
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoints import State, snapshot
from cil_bench.training.context import Context
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.training.torch_settings import restoring_torch_settings, torch_settings

_EVERY = 17
_INTERRUPTIONS = _BETWEEN, _WITHIN, _AS_SHARED = "between tasks", "within a task", "after the first task's last epoch"
_LOST = "Keep what a part remembers in buffers or get_extra_state."


@dataclass(frozen=True)
class Verdict:
    faults: list[str]
    """Each with its likely cause."""
    notes: list[str]
    """What gives no wrong number, but may not be what the method's author expects."""


def examine(trial: Trial, catalogue: Catalogue) -> Verdict:
    faults: list[str] = []
    examination, settings = _Examination(trial, catalogue), torch_settings()
    with restoring_torch_settings():
        try:
            for fault in examination.faults():
                faults.append(fault)
        except Exception as error:
            faults.append(f"it fails with {_described(error)}")
        changed = [name for name, value in torch_settings().items() if value != settings[name]]
    faults += [f"it changes torch's {name} for the whole process. Restore that after use." for name in changed]
    return Verdict(list(dict.fromkeys(faults)), examination.notes)


def _described(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)
    own = next((f for f in reversed(frame) if not {"torch", "cil_bench"} & {*Path(f.filename).parts}), frame[-1])
    return f"{type(error).__name__}: {error} ({own.filename}:{own.lineno})"


class _Examination:
    def __init__(self, trial: Trial, catalogue: Catalogue) -> None:
        self._trial, self._catalogue = trial, catalogue
        self.notes: list[str] = []
        self._device = torch.device("cpu")
        # Every step of a method that starts over is a first task.
        self._tasks = 1 if trial.starts_over else len(trial.tasks)
        test = self._images(0, "test") + self._images(self._tasks - 1, "test")
        self._probe = to_images(test.pixels(torch.arange(len(test))), Draws())

    def faults(self) -> Iterator[str]:
        learner, expected = self._learner(), []
        watchers = GradientWatcher(learner), NameWatcher(learner), StepWatcher(learner)
        for task in range(self._tasks):
            ctx = self._open(learner, task)
            frozen, training = FrozenWatcher(learner, ctx, self._probe), TaskTraining(learner, ctx)
            list(training.epochs())
            learner.end_task(ctx)
            yield from frozen.faults(training.begin())
            expected.append(self._scores(learner, self._probe))
        yield from self._declarations(learner)
        for watcher in watchers:
            yield from watcher.faults()
        alone = torch.cat([self._scores(learner, image[None]) for image in self._probe])
        if not expected[-1].isfinite().all():
            yield "its scores are not finite."
        elif not _agree(alone, expected[-1], 1e-3):
            yield "an image's scores depend on the other images in its batch, which no deployed model could rely on."
        else:
            yield from list(self._lost_state(expected)) or self._on_a_gpu()

    def _declarations(self, learner: Learner) -> Iterator[str]:
        for obstacle, is_fault in learner.sharing.obstacles.items():
            if is_fault:
                yield f"{obstacle}. It has a say in that task, so remove the declaration."
            else:
                self.notes.append(f"{obstacle}, so that task is not shared with other trials.")
        for name, error in learner.failed_beginnings.items():
            self.notes.append(f"{name} does without begin_task in the first task, where it fails ({error}).")
        if added := sum(parameter.numel() for parameter in learner.network._added):
            self.notes.append(f"the {added:,} parameters that were added in attach train in the group `adapter`.")

    def _lost_state(self, expected: list[Tensor]) -> Iterator[str]:
        for where in _INTERRUPTIONS:
            state = None
            try:
                for task, scores in enumerate(expected[:1] if where == _AS_SHARED else expected):
                    state = self._learn(state, task, where)
                    if not _agree(self._scores(self._learner(state, task + 1), self._probe), scores, 1e-5):
                        yield f"restoring a checkpoint {where} changes the scores after task {task + 1}. {_LOST}"
                        return
            except Exception as error:
                yield f"restoring a checkpoint {where} fails with {_described(error)}. {_LOST}"
                return

    def _on_a_gpu(self) -> Iterator[str]:
        state, self._device = None, DEVICE
        try:
            with StandIn():
                for task in range(min(self._tasks, 2)):
                    state = self._learn(state, task, _WITHIN)
                    self._scores(self._learner(state, task + 1), self._probe.to(DEVICE))
        except DeviceError as error:
            yield f"on a GPU it would fail with {_described(error)}. Only buffers follow the network there."
        except Exception as error:
            # Such as a call of torch.cuda, which a real GPU would answer.
            self.notes.append(f"it could not be tried on the stand-in for a GPU: {_described(error)}.")

    def _learn(self, state: State | None, task: int, interruption: str) -> State:
        def training() -> TaskTraining:
            learner = self._learner(state, task)
            return TaskTraining(learner, self._open(learner, task))

        resume = None
        if interruption != _BETWEEN:
            first_attempt = training()
            for _ in islice(first_attempt.epochs(), 1 if interruption == _WITHIN else None):
                resume = snapshot(first_attempt.state())
        last = training()
        list(last.epochs(resume))
        last.learner.end_task(last.ctx)
        return snapshot(last.learner.state())

    def _learner(self, state: State | None = None, tasks_learned: int = 0) -> Learner:
        learner = Learner(self._trial, self._catalogue, self._device, tasks_learned)
        if state:
            learner.load(snapshot(state))
        return learner

    def _open(self, learner: Learner, task: int) -> Context:
        return learner.open_task(self._images(task, "train"), self._images(task, "validation"))

    def _images(self, task: int, split: Literal["train", "validation", "test"]) -> Images:
        images = task_images(self._trial, task, split, cache_folder().joinpath)
        return images.subset(torch.arange(0, len(images), _EVERY))

    @torch.no_grad()
    def _scores(self, learner: Learner, images: Tensor) -> Tensor:
        learner.network.eval()
        parts = torch.nn.ModuleDict(learner.parts).eval()
        output = learner.network(images)
        scores = learner.scores(output)
        learner.variants(output)
        parts.train()
        return scores


def _agree(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    return bool((found - expected).abs().max() <= tolerance * expected.abs().max())
