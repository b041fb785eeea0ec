"""Trains a method in one go, restored from a checkpoint wherever a run could be, on a stand-in GPU and in bfloat16."""

import textwrap
import traceback
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from cil_bench.base.errors import DivergedError
from cil_bench.base.tracebacks import own_frames
from cil_bench.commands.check.lost_writes import LostWriteWatcher
from cil_bench.commands.check.opened_files import OpenedFiles
from cil_bench.commands.check.stand_in import APPLE_DEVICE, DEVICE, DeviceError, StandIn
from cil_bench.commands.check.tiny_run import AS_SHARED, BETWEEN, INTERRUPTIONS, WITHIN, TinyRun
from cil_bench.commands.check.watchers import FrozenWatcher, GradientWatcher, NameWatcher, UnmovedWatcher
from cil_bench.evaluation.plugin_metrics import Debugger
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.training.divergence import DivergenceWatcher
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.training.torch_settings import restoring_torch_settings, torch_settings
from cil_bench.worker.devices import set_gpu_arithmetic

_HOW_TO_KEEP_STATE = "Keep what a part remembers in buffers or get_extra_state."
# torch may list every tensor of a network in one message.
_LONGEST_MESSAGE = 400
# Both are shares of the largest score. Another batch size rounds otherwise, and a restored learner should not.
_TOLERANCE_BETWEEN_BATCHES = 1e-3
_TOLERANCE_AFTER_RESTORING = 1e-5


@dataclass(frozen=True)
class Verdict:
    """Holds what `check` has found in one method.

    Attributes:
        faults: What could give a wrong number, each with its likely cause.
        notes: What gives no wrong number, but may not be what the method's author expects.
    """

    faults: list[str]
    notes: list[str]


def examine(trial: Trial, catalogue: Catalogue, opened: OpenedFiles, debugger: Debugger | None = None) -> Verdict:
    """Trains the tiny trial, and returns what is wrong with it. `opened` must be recording meanwhile."""
    examination = _Examination(trial, catalogue, debugger)
    faults = examination.faults
    settings_before = torch_settings()
    with restoring_torch_settings():
        try:
            examination.run()
        except DivergedError as error:
            faults.append(_cause_of_divergence(trial, catalogue) or str(error))
        except Exception as error:
            faults.append(f"it fails with {examination.failure(error)}")
        for name, value in torch_settings().items():
            if value != settings_before[name]:
                faults.append(f"it changes torch's {name} for the whole process. Restore that after use.")
    for plugin in catalogue.user_plugins_of(trial):
        faults += opened.faults(plugin)
    return Verdict(list(dict.fromkeys(faults)), examination.notes)


def _cause_of_divergence(trial: Trial, catalogue: Catalogue) -> str | None:
    """Trains again under a watcher, and returns the message that names the loss or hook to blame."""
    run = TinyRun(trial, catalogue, torch.device("cpu"))
    learner = run.learner()
    DivergenceWatcher(learner)
    try:
        for task in range(run.tasks):
            training = TaskTraining(learner, run.open(learner, task))
            for _ in training.epochs():
                pass
            training.end()
    except DivergedError as error:
        return str(error)
    return None


def _described(error: Exception) -> str:
    """Returns the error in one line, with the last place in the method's own code through which it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    own_frames = [frame for frame in frames if {"torch", "cil_bench"}.isdisjoint(Path(frame.filename).parts)]
    place = own_frames[-1] if own_frames else frames[-1]
    return f"{_in_one_line(error)} ({place.filename}:{place.lineno})"


def _in_one_line(error: Exception) -> str:
    message = textwrap.shorten(str(error), _LONGEST_MESSAGE, placeholder=" …")
    return f"{type(error).__name__}: {message}"


class _Examination:
    """Collects faults and notes as it goes, so those found before an exception are kept."""

    def __init__(self, trial: Trial, catalogue: Catalogue, debugger: Debugger | None) -> None:
        self._trial = trial
        self._debugger = debugger
        # The suite's own parts are spared the checks of layout and precision, which its tests make.
        self._has_users_code = bool(catalogue.user_plugins_of(trial))
        self._catalogue = catalogue
        self._run = TinyRun(trial, catalogue, torch.device("cpu"))
        self.faults: list[str] = []
        self.notes: list[str] = []

    def run(self) -> None:
        learner = self._run.learner()
        lost_writes = LostWriteWatcher(learner, learner.parts if self._has_users_code else ())
        watchers = (GradientWatcher(learner), NameWatcher(learner), UnmovedWatcher(learner), lost_writes)
        scores_by_task = [self._learn_in_one_go(learner, task) for task in range(self._run.tasks)]
        self._judge_declarations(learner)
        for watcher in watchers:
            self.faults += watcher.faults()
        # Each of these would only repeat the fault that an earlier one has found.
        fault = self._fault_of_scores(learner, scores_by_task[-1])
        if not fault:
            fault = self._fault_of_restoring(scores_by_task)
        if fault:
            self.faults.append(fault)
            return
        self._try_on_stand_in()
        if self._has_users_code and not self.faults:
            self._try_in_bfloat16()

    def failure(self, error: Exception) -> str:
        """Returns the error with the frames of the method's own code, after the debugger has had its turn."""
        own_modules = self._catalogue.modules_of(self._trial)
        frames = own_frames(error, own_modules)
        text = f"{_in_one_line(error)}\n{frames}" if frames else _described(error)
        if self._debugger:
            self._debugger(error, own_modules)
        return text

    def _learn_in_one_go(self, learner: Learner, task: int) -> Tensor:
        """Learns the task without any checkpoint, and returns the scores of the test batch."""
        ctx = self._run.open(learner, task)
        frozen = FrozenWatcher(learner, ctx, self._run.test_batch)
        training = TaskTraining(learner, ctx)
        phases = training.begin()
        for _ in training.epochs():
            pass
        learner.end_task(ctx)
        self.faults += frozen.faults(phases)
        return self._run.scores(learner, self._run.test_batch)

    def _judge_declarations(self, learner: Learner) -> None:
        for obstacle, is_fault in learner.sharing.obstacles.items():
            if is_fault:
                self.faults.append(f"{obstacle}. It has a say in that task, so remove the declaration.")
            else:
                self.notes.append(f"{obstacle}, so that task is not shared with other trials.")
        added = sum(parameter.numel() for parameter in learner.network._added)
        if added:
            self.notes.append(f"the {added:,} parameters that were added in attach train in the group `adapter`.")

    def _fault_of_scores(self, learner: Learner, scores: Tensor) -> str | None:
        """Compares the test batch's `scores` with those that its images get one at a time."""
        alone = torch.cat([self._run.scores(learner, image[None]) for image in self._run.test_batch])
        if not scores.isfinite().all():
            return "its scores are not finite."
        if not _agree(alone, scores, _TOLERANCE_BETWEEN_BATCHES):
            return "an image's scores depend on the other images in its batch, which no deployed model could rely on."
        return None

    def _fault_of_restoring(self, scores_by_task: list[Tensor]) -> str | None:
        """Trains again with each kind of interruption, and compares the scores with those of training in one go."""
        for interruption in INTERRUPTIONS:
            restoring = f"restoring a checkpoint {interruption}"
            # Only a first task is ever shared.
            tasks = 1 if interruption == AS_SHARED else len(scores_by_task)
            state = None
            try:
                for task in range(tasks):
                    state = self._run.learn(state, task, interruption)
                    restored = self._run.learner(state, task + 1)
                    scores = self._run.scores(restored, self._run.test_batch)
                    if not _agree(scores, scores_by_task[task], _TOLERANCE_AFTER_RESTORING):
                        return f"{restoring} changes the scores after task {task + 1}. {_HOW_TO_KEEP_STATE}"
            except Exception as error:
                return f"{restoring} fails with {_described(error)}. {_HOW_TO_KEEP_STATE}"
        return None

    def _try_on_stand_in(self) -> None:
        try:
            with StandIn(), restoring_torch_settings():
                set_gpu_arithmetic(self._trial.train)
                run = TinyRun(self._trial, self._catalogue, DEVICE)
                run.scores_after(min(run.tasks, 2), WITHIN)
        except DeviceError as error:
            is_of_determinism = "deterministic" in str(error)
            hint = (
                "It needs train.deterministic: false."
                if is_of_determinism
                else "Only buffers follow the network there."
            )
            self.faults.append(f"on a GPU it would fail with {_described(error)}. {hint}")
        except Exception as error:
            # This may be a call of torch.cuda, which a real GPU would answer.
            self.notes.append(f"it could not be tried on the stand-in for a GPU: {_described(error)}.")
        else:
            self._try_on_apple_stand_in()

    def _try_on_apple_stand_in(self) -> None:
        """Only notes what it finds, since many methods need never run on a Mac."""
        try:
            with StandIn(APPLE_DEVICE), restoring_torch_settings():
                run = TinyRun(self._trial, self._catalogue, APPLE_DEVICE)
                run.scores_after(min(run.tasks, 2), BETWEEN)
        except Exception as error:
            self.notes.append(f"on Apple's GPU it may fail with {_described(error)}.")

    def _try_in_bfloat16(self) -> None:
        trial = self._trial.changed(train=self._trial.train.model_copy(update={"precision": "bfloat16"}))
        run = TinyRun(trial, self._catalogue, torch.device("cpu"))
        try:
            run.scores_after(min(run.tasks, 2), BETWEEN)
        except Exception as error:
            where = "in bfloat16, which is the default on most GPUs and newer CPUs,"
            self.faults.append(f"{where} it fails with {self.failure(error)}")


def _agree(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    largest_difference = (found - expected).abs().max()
    return bool(largest_difference <= tolerance * expected.abs().max())
