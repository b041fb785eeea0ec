"""Trains a method twice: in one go, and restored from a checkpoint wherever a run could be."""

import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from cil_bench.data.augment import Draws, to_images
from cil_bench.data.images import Images
from cil_bench.data.stream import task_images
from cil_bench.diagnosis.watchers import FrozenWatcher, GradientWatcher
from cil_bench.files import cache_folder
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoints import State, deserialise, serialise
from cil_bench.training.context import Context
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining

_EVERY = 17
_LOST = "Keep what a part remembers in buffers or get_extra_state."


def examine(trial: Trial, catalogue: Catalogue) -> list[str]:
    """The faults found, each with its likely cause."""
    faults: list[str] = []
    try:
        for fault in _Examination(trial, catalogue).faults():
            faults.append(fault)
    except Exception as error:
        faults.append(f"it fails with {_described(error)}")
    return list(dict.fromkeys(faults))


def _described(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)
    own = next((f for f in reversed(frame) if not {"torch", "cil_bench"} & {*Path(f.filename).parts}), frame[-1])
    return f"{type(error).__name__}: {error} ({own.filename}:{own.lineno})"


class _Examination:
    def __init__(self, trial: Trial, catalogue: Catalogue) -> None:
        self._trial, self._catalogue = trial, catalogue
        # Every step of a method that starts over is a first task.
        self._tasks = 1 if trial.starts_over else len(trial.tasks)
        test = self._images(0, "test") + self._images(self._tasks - 1, "test")
        self._probe = to_images(test.pixels(torch.arange(len(test))), Draws())

    def faults(self) -> Iterator[str]:
        learner, expected = self._learner(), []
        gradients = GradientWatcher(learner)
        for task in range(self._tasks):
            ctx = self._open(learner, task)
            frozen, training = FrozenWatcher(learner, ctx), TaskTraining(learner, ctx)
            list(training.epochs())
            learner.end_task(ctx)
            yield from frozen.faults(training.phases)
            expected.append(self._scores(learner, self._probe))
        yield from gradients.faults()
        alone = torch.cat([self._scores(learner, image[None]) for image in self._probe])
        if not expected[-1].isfinite().all():
            yield "its scores are not finite."
        elif not _agree(alone, expected[-1], 1e-3):
            yield "an image's scores depend on the other images in its batch, which no deployed model could rely on."
        else:
            yield from self._lost_state(expected)

    def _lost_state(self, expected: list[Tensor]) -> Iterator[str]:
        for interrupts in (False, True):
            state, where = None, "within a task" if interrupts else "between tasks"
            try:
                for task, scores in enumerate(expected):
                    state = self._learn(state, task, interrupts)
                    if not _agree(self._scores(self._learner(state, task + 1), self._probe), scores, 1e-5):
                        yield f"restoring a checkpoint {where} changes the scores after task {task + 1}. {_LOST}"
                        return
            except Exception as error:
                yield f"restoring a checkpoint {where} fails with {_described(error)}. {_LOST}"
                return

    def _learn(self, state: State | None, task: int, interrupts: bool) -> State:
        def training() -> TaskTraining:
            learner = self._learner(state, task)
            return TaskTraining(learner, self._open(learner, task))

        resume = None
        if interrupts:
            first_attempt = training()
            for _ in first_attempt.epochs():
                resume = _stored(first_attempt.state()) if first_attempt.ctx.epoch < first_attempt.ctx.epochs else None
                break
        last = training()
        list(last.epochs(resume))
        last.learner.end_task(last.ctx)
        return _stored(last.learner.state())

    def _learner(self, state: State | None = None, tasks_learned: int = 0) -> Learner:
        learner = Learner(self._trial, self._catalogue, torch.device("cpu"), tasks_learned)
        if state:
            learner.load(_stored(state))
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
        scores = learner.scores(learner.network(images))
        parts.train()
        return scores


def _stored(state: State) -> State:
    return deserialise(serialise(state))


def _agree(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    return bool((found - expected).abs().max() <= tolerance * expected.abs().max())
