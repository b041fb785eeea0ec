"""Scores a learner at points within a task of an online stream, without disturbing its training."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.evaluation.results import ScoreWithinTask
from cil_bench.store.checkpoints import snapshot
from cil_bench.training.context import TrainingStep
from cil_bench.training.learner import Learner
from cil_bench.worker.task_runner import TaskRunner


class AnytimeScores:
    """Watches the steps of one task, and scores after each that reaches a multiple of `evaluate_every` images.

    Images are counted from the start of the stream. The task's last step is left to the evaluation that ends the task.

    Attributes:
        seconds: The time that the scoring has taken, which is no part of the training's.
    """

    def __init__(self, runner: TaskRunner, evaluator: Evaluator, learner: Learner, task: int) -> None:
        self._runner = runner
        self._evaluator = evaluator
        self._learner = learner
        self._task = task
        self._scores: list[ScoreWithinTask] = []
        self.seconds = 0.0

    def results(self) -> dict[str, Any]:
        """Returns the fields of the task's `ResultAfterTask` that it has measured."""
        if not self._runner.trial.evaluate_every:
            return {}
        return {"within_task": self._scores, "images_seen": self._runner.stream.images_before(self._task + 1)}

    def watch(self, steps: Iterator[TrainingStep]) -> Iterator[TrainingStep]:
        """Yields the steps of the task's one pass. The loop has taken each by the time that it asks for the next."""
        stream = self._runner.stream
        every = self._runner.trial.evaluate_every
        assert every
        arrived = stream.images_before(self._task)
        at_end = stream.images_before(self._task + 1)
        labels_seen = set(range(stream.tasks[self._task].new_labels.start))
        for step in steps:
            yield step
            labels_seen.update(step.batch.labels.tolist())
            points_before = arrived // every
            arrived += len(step.batch.labels)
            if arrived // every > points_before and arrived < at_end:
                started = time.perf_counter()
                self._scores.append(ScoreWithinTask(images=arrived, accuracy=self._accuracy(sorted(labels_seen))))
                self.seconds += time.perf_counter() - started

    def _accuracy(self, labels_seen: list[int]) -> float:
        """Scores a copy of the learner, so that nothing which a part learns from scored images reaches the training."""
        with _keeping_random_numbers(self._runner.device):
            copy = self._runner.learner(tasks_learned=self._task + 1)
            copy.load_without_memory(snapshot(self._learner.state()))
            return self._evaluator.accuracy_within_task(copy, self._task, labels_seen)


@contextmanager
def _keeping_random_numbers(device: torch.device) -> Iterator[None]:
    """Restores every global generator, which building and scoring a learner seed anew."""
    of_python = random.getstate()
    of_numpy = np.random.get_state()
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        yield
    random.setstate(of_python)
    np.random.set_state(of_numpy)
