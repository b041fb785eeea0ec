"""Takes a trial through its first, second and last task on all their images, with the shortcuts, and times each."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import add

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from cil_bench.base.files import cache_folder
from cil_bench.commands.estimate.peak_memory import PeakMemory
from cil_bench.commands.estimate.sampled_features import SampledExtraction
from cil_bench.commands.estimate.shortcuts import Clock, Passes, ShortTraining, grows
from cil_bench.commands.estimate.timings import FeaturePass, Request, TimedTask, Timing
from cil_bench.data.class_incremental import class_incremental_stream
from cil_bench.data.images import Images
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.networks.pretrained import pretrained_for
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoints import State, is_same, serialise, snapshot
from cil_bench.training.allocator import keep_freed_memory
from cil_bench.training.learner import Learner
from cil_bench.training.torch_settings import restoring_torch_settings
from cil_bench.worker.devices import release_gpu, set_gpu_arithmetic, training_device

# For each class of the tasks in between, which only give the last task its real network and memory.
_IMAGES_IN_PASSING = 8


def dry_run(request: Request, catalogue: Catalogue) -> Timing:
    device = training_device(request.use_gpu)
    with restoring_torch_settings(), PeakMemory() as memory:
        torch.set_num_threads(request.trial.threads)
        keep_freed_memory()
        if request.use_gpu:
            release_gpu()
            set_gpu_arithmetic(request.trial.train)
        run = _DryRun(request, catalogue, device)
        with run.passes.shortened(), threadpool_limits(request.trial.threads):
            tasks = list(run.timed_tasks())
    return Timing(
        tasks=tasks,
        features=run.features,
        trunk_bytes=run.passes.trunk_bytes,
        first_task_bytes=run.first_task_bytes,
        memory_bytes=memory.bytes,
        gpu_memory_bytes=torch.cuda.max_memory_reserved() if request.use_gpu else 0,
        may_stop_early=run.may_stop_early,
    )


class _DryRun:
    def __init__(self, request: Request, catalogue: Catalogue, device: torch.device) -> None:
        self._request = request
        self._catalogue = catalogue
        self._device = device
        self._trial = request.trial
        self._clock = Clock(device)
        self.passes = Passes(self._clock)
        self.features: list[FeaturePass] = []
        self.first_task_bytes = 0
        self.may_stop_early = False
        trial = self._trial
        self._pretrained = pretrained_for(trial, cache_folder() / trial.weights) if trial.weights else None
        self._samples: list[tuple[np.ndarray, float]] = []
        self._seconds: dict[str, float] = {}
        self._state: State | None = None
        self._stream = class_incremental_stream(trial)
        if not grows(self._learner(0).network):
            self._trial = _with_one_task_between(trial)
        self._stream = class_incremental_stream(self._trial)
        self._images = self._stream.images
        self._evaluator = Evaluator(self._trial, self._stream)

    def timed_tasks(self) -> Iterator[TimedTask]:
        last = len(self._trial.tasks) - 1
        for task in range(last + 1):
            if task in (0, 1, last):
                yield self._timed(task, len(self._request.trial.tasks) - 1 if task == last else task)
            elif not self._trial.starts_over:
                self._pass_through(task)

    def _timed(self, task: int, real_task: int) -> TimedTask:
        self._seconds = {}
        trunks = self.passes.trunk_seconds
        before = self._state["network"] if self._state else {}
        with self._timing("upkeep"):
            learner = self._learner(task)
        train, validation = self._task_images(learner, task)
        if not task and isinstance(learner.extractor, SampledExtraction):
            self.features = learner.extractor.lacking(self._request.entries, len(train))
        with self._timing("hooks"):
            training = ShortTraining(learner, learner.open_task(task, train, validation), self._clock, is_timed=True)
            self.may_stop_early |= any(phase.patience for phase in training.begin()) and bool(len(validation))
        with self._timing("epochs"):
            for _ in training.epochs():
                pass
        if not task and not learner.sharing.obstacles:
            self.first_task_bytes = len(serialise(training.state()))
        with self._timing("hooks"):
            learner.end_task(training.ctx)
        with self._timing("upkeep"):
            self._state = state = snapshot(learner.state())
        # The drift of the means is measured from one step to the next, and steps are left out here.
        self._evaluator.load(self._evaluator.state() | {"drift": {}})
        with self._timing("scoring"):
            self._evaluator.evaluate(learner, self._stream.evaluation_after(task + 1))
        with self._timing("upkeep"):
            size = len(serialise({"learner": state, **self._evaluator.state()}))
        same = sum(value.nbytes for name, value in state["network"].items() if is_same(value, before.get(name)))
        return TimedTask(
            task=real_task,
            **self._seconds,
            trunks=self.passes.trunk_seconds - trunks,
            has_trained=bool(training.losses),
            whole_bytes=size,
            changed_bytes=size - same,
        )

    def _pass_through(self, task: int) -> None:
        learner = self._learner(task)
        stored = learner.memory.allowance(self._trial.task_labels[task].stop) if learner.memory else 0
        train, validation = self._task_images(learner, task)
        ctx = learner.open_task(task, _first(train, max(stored, _IMAGES_IN_PASSING)), _first(validation, 2))
        for _ in ShortTraining(learner, ctx, self._clock, is_timed=False).epochs():
            pass
        learner.end_task(ctx)
        self._state = snapshot(learner.state())

    def _learner(self, task: int) -> Learner:
        state = self._state
        self._state = None
        tasks = 0 if self._trial.starts_over else task
        learner = Learner(self._trial, self._stream, self._catalogue, self._device, tasks, self._pretrained)
        if state and tasks:
            learner.load(state)
        if learner.keeps_backbone:
            learner.extractor = SampledExtraction(learner, self._clock, self.passes, self._samples)
        return learner

    def _task_images(self, learner: Learner, task: int) -> tuple[Images, Images]:
        tasks = range(task + 1) if self._trial.starts_over else [task]
        train, validation = (reduce(add, [self._images(n, split) for n in tasks]) for split in ("train", "validation"))
        if self._trial.starts_over == "memory" and learner.memory is not None:
            learner.memory.add(train, self._trial.task_labels[task].stop)
            return learner.memory.images, _first(validation, 0)
        return train, validation

    @contextmanager
    def _timing(self, what: str) -> Iterator[None]:
        started = self._clock()
        yield
        self._seconds[what] = self._seconds.get(what, 0.0) + max(0.0, self._clock() - started)


def _with_one_task_between(trial: Trial) -> Trial:
    tasks = trial.tasks
    between = [entry for task in trial.tasks[2:-1] for entry in task]
    same = {name: getattr(trial, name) for name in Trial.model_fields}
    return Trial.model_validate(same | {"tasks": [*tasks[:2], between, tasks[-1]]}) if between else trial


def _first(images: Images, count: int) -> Images:
    """Of each class."""
    rows = [(images.labels == label).nonzero()[:count, 0] for label in images.labels.unique()]
    return images.subset(torch.cat([images.labels[:0], *rows]))
