"""Takes a trial's stored state through one task. The worker, `check` and `estimate` all train through this module."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache, reduce
from operator import add
from pathlib import Path

import torch
from threadpoolctl import ThreadpoolController

from cil_bench.base.files import cache_folder
from cil_bench.data.images import Images
from cil_bench.data.stream import Split, Stream
from cil_bench.data.trial_stream import stream_of
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.evaluation.plugin_metrics import Meters
from cil_bench.networks.pretrained import Pretrained, pretrained_for
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoints import State, snapshot
from cil_bench.training.feeder import Extractor
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining


class TaskRunner:
    """Builds a trial's learners, and opens and ends its tasks. The caller runs the epochs in between:

        learner = runner.learner_for_task(state, task)
        training = runner.open_task(learner, task)
        for _ in training.epochs():
            ...
        training.end()
        state = runner.state_of(learner)

    Every task starts from a new learner and the stored state, so resuming is the ordinary path. For a short but real
    run, pass a `sample` that keeps a few batches of images, and leave the loop after as many epochs as are wanted.

    Args:
        locate: Returns the local path of a cache entry. By default it looks in this machine's cache.
        stream: The tasks to learn. By default they are the trial's.
        sample: Chooses which images to use, of those that a task has in a split. By default all are used.
        extraction: Builds what serves the features of a backbone that does not train. Without it, every image goes
            through the backbone each time.
    """

    def __init__(
        self,
        trial: Trial,
        catalogue: Catalogue,
        device: torch.device,
        *,
        locate: Callable[[str], Path] | None = None,
        stream: Stream | None = None,
        sample: Callable[[Images], Images] | None = None,
        extraction: Callable[[Learner], Extractor] | None = None,
    ) -> None:
        self.trial = trial
        self.device = device
        self._catalogue = catalogue
        self._locate = locate or cache_folder().joinpath
        self.stream = stream or stream_of(trial, self._locate)
        self._sample = sample
        self._extraction = extraction

    @cached_property
    def pretrained(self) -> Pretrained | None:
        """The backbone's pretrained weights are read once, and serve every learner."""
        if not self.trial.weights:
            return None
        return pretrained_for(self.trial, self._locate(self.trial.weights))

    def images(self, task: int, split: Split) -> Images:
        """Returns the images that a task has in one split. Tasks count from 0."""
        images = self.stream.images(task, split)
        return self._sample(images) if self._sample else images

    def evaluator(self, meters: Meters | None = None) -> Evaluator:
        """Builds an evaluator that has scored nothing yet."""
        return Evaluator(self.trial, self.stream, self._sample, meters)

    def learner(self, state: State | None = None, tasks_learned: int = 0) -> Learner:
        """Builds the learner whose `state` was stored after so many tasks. It may go on using the state's tensors."""
        learner = Learner(
            self.trial, self.stream, self._catalogue, self.device, tasks_learned, self.pretrained, self._locate
        )
        if state:
            learner.load(state)
        if self._extraction and learner.keeps_backbone:
            learner.extractor = self._extraction(learner)
        return learner

    def learner_for_task(self, state: State | None, task: int) -> Learner:
        """Builds the learner that is to learn `task`, from the state that the task before it left."""
        if not self.trial.starts_over:
            return self.learner(state, task)
        # A method that starts over carries nothing but its memory from one task to the next.
        learner = self.learner()
        if state:
            learner.load_memory(state)
        return learner

    def open_task(self, learner: Learner, task: int) -> TaskTraining:
        """Gives the learner the task's images, and returns the training that is ready to start."""
        if self.trial.starts_over == "memory":
            self._fill_memory(learner, task)
        train, validation = self.allowed_images(learner, task)
        return TaskTraining(learner, learner.open_task(task, train, validation))

    def state_of(self, learner: Learner) -> State:
        """Returns a copy of the learner's state, as a checkpoint would give it back.

        Take it before any evaluation, so that nothing which a part learns from scored images reaches a later task.
        """
        return snapshot(learner.state())

    def allowed_images(self, learner: Learner, task: int) -> tuple[Images, Images]:
        """Returns the images that the method may train on in `task`, and those that it may validate on."""
        if self.trial.starts_over == "memory":
            assert learner.memory is not None, "A part that starts over from the memory must declare a budget."
            stored = learner.memory.images
            return stored, stored.subset(torch.arange(0))
        tasks = range(task + 1) if self.trial.starts_over == "all" else [task]
        train = reduce(add, [self.images(each, "train") for each in tasks])
        validation = reduce(add, [self.images(each, "validation") for each in tasks])
        return train, validation

    @contextmanager
    def limited_threads(self) -> Iterator[None]:
        """Holds BLAS and OpenMP to the trial's threads, as their number can change the rounding.

        Enter it after the learner is built, so that the libraries which its parts import are limited too.
        """
        with _thread_controller(len(sys.modules)).limit(limits=self.trial.threads):
            yield

    def _fill_memory(self, learner: Learner, task: int) -> None:
        if learner.memory is None:
            return
        learner.prepare_memory(task)
        learner.seed("memory", task)
        train = self.images(task, "train")
        shuffled = train.subset(torch.randperm(len(train)))
        learner.memory.add(shuffled, self.stream.tasks[task].new_labels.stop)


@lru_cache(1)
def _thread_controller(imported_modules: int) -> ThreadpoolController:
    """Finds the loaded libraries that have threads. That is slow, so it is repeated only after an import."""
    return ThreadpoolController()
