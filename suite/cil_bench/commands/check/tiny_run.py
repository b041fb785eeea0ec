"""Trains a trial on a few of its images, with a checkpoint wherever one is wanted."""

from itertools import islice
from typing import Literal

import torch
from torch import Tensor

from cil_bench.base.files import cache_folder
from cil_bench.data.augmentation.batches import Draws, to_images
from cil_bench.data.images import Images
from cil_bench.data.stream import task_images
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoints import State, snapshot
from cil_bench.training.context import Context
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining

_EVERY = 17
INTERRUPTIONS = BETWEEN, WITHIN, AS_SHARED = "between tasks", "within a task", "after the first task's last epoch"


class TinyRun:
    def __init__(self, trial: Trial, catalogue: Catalogue, device: torch.device) -> None:
        self._trial = trial
        self._catalogue = catalogue
        self.device = device
        # Every step of a method that starts over is a first task.
        self.tasks = 1 if trial.starts_over else len(trial.tasks)
        test = self._images(0, "test") + self._images(self.tasks - 1, "test")
        self.probe = to_images(test.pixels(torch.arange(len(test))), Draws()).to(device)

    def scores_after(self, tasks: int, interruption: str) -> Tensor:
        state = None
        for task in range(tasks):
            state = self.learn(state, task, interruption)
        return self.scores(self.learner(state, tasks), self.probe)

    def learn(self, state: State | None, task: int, interruption: str) -> State:
        def training() -> TaskTraining:
            learner = self.learner(state, task)
            return TaskTraining(learner, self.open(learner, task))

        resume = None
        if interruption != BETWEEN:
            first_attempt = training()
            for _ in islice(first_attempt.epochs(), 1 if interruption == WITHIN else None):
                resume = snapshot(first_attempt.state())
        last = training()
        list(last.epochs(resume))
        last.learner.end_task(last.ctx)
        return snapshot(last.learner.state())

    def learner(self, state: State | None = None, tasks_learned: int = 0) -> Learner:
        learner = Learner(self._trial, self._catalogue, self.device, tasks_learned)
        if state:
            learner.load(snapshot(state))
        return learner

    def open(self, learner: Learner, task: int) -> Context:
        return learner.open_task(self._images(task, "train"), self._images(task, "validation"))

    def _images(self, task: int, split: Literal["train", "validation", "test"]) -> Images:
        images = task_images(self._trial, task, split, cache_folder().joinpath)
        return images.subset(torch.arange(0, len(images), _EVERY))

    @torch.no_grad()
    def scores(self, learner: Learner, images: Tensor) -> Tensor:
        learner.network.eval()
        parts = torch.nn.ModuleDict(learner.parts).eval()
        output = learner.network(images)
        scores = learner.scores(output)
        learner.variants(output)
        parts.train()
        return scores
