"""Trains a trial on a few of its images, and restores it from a checkpoint wherever the caller asks."""

from itertools import islice

import torch
from torch import Tensor

from cil_bench.data.augmentation.transforms import Draws, to_images
from cil_bench.data.images import Images
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoints import State, snapshot
from cil_bench.training.context import Context
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.worker.task_runner import TaskRunner

_ONE_IMAGE_IN = 17

# These are the places where a real run may be restored from a checkpoint, in the words that `check` prints.
BETWEEN = "between tasks"
WITHIN = "within a task"
AS_SHARED = "after the first task's last epoch"
INTERRUPTIONS = (BETWEEN, WITHIN, AS_SHARED)


class TinyRun:
    """Runs a trial as the worker does, but on so few images that it takes a moment.

    Attributes:
        tasks: How many tasks are worth running.
        test_batch: A batch of test images from the first and the last of them, on which scores are compared.
    """

    def __init__(self, trial: Trial, catalogue: Catalogue, device: torch.device) -> None:
        self._runner = TaskRunner(trial, catalogue, device, sample=_a_few)
        self.device = device
        # To a method that starts over, every task is a first task.
        self.tasks = 1 if trial.starts_over else len(trial.tasks)
        test = self._runner.images(0, "test") + self._runner.images(self.tasks - 1, "test")
        pixels = test.pixels(torch.arange(len(test)))
        self.test_batch = to_images(pixels, Draws()).to(device)

    def scores_after(self, tasks: int, interruption: str) -> Tensor:
        """Learns so many tasks, each with this interruption, and returns the class scores of the test batch."""
        state = None
        for task in range(tasks):
            state = self.learn(state, task, interruption)
        return self.scores(self.learner(state, tasks), self.test_batch)

    def learn(self, state: State | None, task: int, interruption: str) -> State:
        """Returns the state after `task`. A new learner takes the training over at the `interruption`."""
        checkpoint = None
        if interruption != BETWEEN:
            interrupted = self._training(state, task)
            epochs = 1 if interruption == WITHIN else None
            for _ in islice(interrupted.epochs(), epochs):
                checkpoint = snapshot(interrupted.state())
        training = self._training(state, task)
        for _ in training.epochs(checkpoint):
            pass
        training.end()
        return self._runner.state_of(training.learner)

    def learner(self, state: State | None = None, tasks_learned: int = 0) -> Learner:
        """Builds a learner from a copy of `state`, so the state can be used again."""
        return self._runner.learner(snapshot(state), tasks_learned)

    def open(self, learner: Learner, task: int) -> Context:
        """Opens the task on a learner that the caller keeps from task to task."""
        return self._runner.open_task(learner, task).ctx

    @torch.no_grad()
    def scores(self, learner: Learner, images: Tensor) -> Tensor:
        """Returns the class scores, of shape (images, classes), by the hooks that an evaluation calls."""
        learner.network.eval()
        parts = torch.nn.ModuleDict(learner.parts).eval()
        output = learner.output_for(images)
        scores = learner.scores(output)
        # The variants are asked for only so that a fault in that hook shows.
        learner.variants(output)
        parts.train()
        return scores

    def _training(self, state: State | None, task: int) -> TaskTraining:
        learner = self._runner.learner_for_task(snapshot(state), task)
        return self._runner.open_task(learner, task)


def _a_few(images: Images) -> Images:
    return images.subset(torch.arange(0, len(images), _ONE_IMAGE_IN))
