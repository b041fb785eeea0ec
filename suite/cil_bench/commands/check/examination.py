"""Trains a method in one go, restored from a checkpoint wherever a run could be, and on a stand-in for a GPU."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from cil_bench.commands.check.opened_files import OpenedFiles
from cil_bench.commands.check.stand_in import DEVICE, DeviceError, StandIn
from cil_bench.commands.check.tiny_run import AS_SHARED, INTERRUPTIONS, WITHIN, TinyRun
from cil_bench.commands.check.watchers import FrozenWatcher, GradientWatcher, NameWatcher, StepWatcher
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.training.torch_settings import restoring_torch_settings, torch_settings

_LOST = "Keep what a part remembers in buffers or get_extra_state."


@dataclass(frozen=True)
class Verdict:
    faults: list[str]
    """Each with its likely cause."""
    notes: list[str]
    """What gives no wrong number, but may not be what the method's author expects."""


def examine(trial: Trial, catalogue: Catalogue, opened: OpenedFiles) -> Verdict:
    faults: list[str] = []
    examination = _Examination(trial, catalogue)
    settings = torch_settings()
    with restoring_torch_settings():
        try:
            for fault in examination.faults():
                faults.append(fault)
        except Exception as error:
            faults.append(f"it fails with {_described(error)}")
        changed = [name for name, value in torch_settings().items() if value != settings[name]]
    faults += [f"it changes torch's {name} for the whole process. Restore that after use." for name in changed]
    for plugin in catalogue.user_plugins_of(trial):
        faults += opened.faults(plugin)
    return Verdict(list(dict.fromkeys(faults)), examination.notes)


def _described(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)
    own = next((f for f in reversed(frame) if not {"torch", "cil_bench"} & {*Path(f.filename).parts}), frame[-1])
    return f"{type(error).__name__}: {error} ({own.filename}:{own.lineno})"


class _Examination:
    def __init__(self, trial: Trial, catalogue: Catalogue) -> None:
        self._trial = trial
        self._catalogue = catalogue
        self._run = TinyRun(trial, catalogue, torch.device("cpu"))
        self.notes: list[str] = []

    def faults(self) -> Iterator[str]:
        learner = self._run.learner()
        expected = []
        watchers = GradientWatcher(learner), NameWatcher(learner), StepWatcher(learner)
        for task in range(self._run.tasks):
            ctx = self._run.open(learner, task)
            frozen = FrozenWatcher(learner, ctx, self._run.probe)
            training = TaskTraining(learner, ctx)
            list(training.epochs())
            learner.end_task(ctx)
            yield from frozen.faults(training.begin())
            expected.append(self._run.scores(learner, self._run.probe))
        yield from self._declarations(learner)
        for watcher in watchers:
            yield from watcher.faults()
        alone = torch.cat([self._run.scores(learner, image[None]) for image in self._run.probe])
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
        if added := sum(parameter.numel() for parameter in learner.network._added):
            self.notes.append(f"the {added:,} parameters that were added in attach train in the group `adapter`.")

    def _lost_state(self, expected: list[Tensor]) -> Iterator[str]:
        for where in INTERRUPTIONS:
            state = None
            try:
                for task, scores in enumerate(expected[:1] if where == AS_SHARED else expected):
                    state = self._run.learn(state, task, where)
                    if not _agree(self._run.scores(self._run.learner(state, task + 1), self._run.probe), scores, 1e-5):
                        yield f"restoring a checkpoint {where} changes the scores after task {task + 1}. {_LOST}"
                        return
            except Exception as error:
                yield f"restoring a checkpoint {where} fails with {_described(error)}. {_LOST}"
                return

    def _on_a_gpu(self) -> Iterator[str]:
        try:
            with StandIn():
                run = TinyRun(self._trial, self._catalogue, DEVICE)
                run.scores_after(min(run.tasks, 2), WITHIN)
        except DeviceError as error:
            yield f"on a GPU it would fail with {_described(error)}. Only buffers follow the network there."
        except Exception as error:
            # Such as a call of torch.cuda, which a real GPU would answer.
            self.notes.append(f"it could not be tried on the stand-in for a GPU: {_described(error)}.")


def _agree(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    return bool((found - expected).abs().max() <= tolerance * expected.abs().max())
