"""Runs one job as a stream of events. Both executors call this, which is why their numbers agree."""

import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import torch

from cil_bench.base.errors import DivergedError
from cil_bench.base.files import UnwritableCacheError
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.networks.head import PrototypeHead
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.user_plugin import EditedPluginError
from cil_bench.store.checkpoints import Checkpoints, State
from cil_bench.store.records import Failure
from cil_bench.store.source_images import save_source_images
from cil_bench.store.storage import Storage
from cil_bench.training.allocator import keep_freed_memory
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.training.torch_settings import restoring_torch_settings
from cil_bench.worker.code_version import library_versions
from cil_bench.worker.continuation import steps_taken_over
from cil_bench.worker.devices import (
    UnusableGpuError,
    device_name,
    gpu_arithmetic,
    peak_gpu_share,
    release_gpu,
    set_gpu_arithmetic,
    training_device,
)
from cil_bench.worker.extraction import Extraction
from cil_bench.worker.jobs import Event, Job, Workspace
from cil_bench.worker.task_runner import TaskRunner


def run_job(job: Job, workspace: Workspace, catalogue: Catalogue) -> Iterator[Event]:
    """Never raises for a fault of the trial: the last event carries it."""
    failure = None
    lacks_memory = False
    try:
        with restoring_torch_settings():
            yield from _TrialRun(job, workspace, catalogue).events()
    except Exception as error:
        failure = Failure(
            cause=cause_of(error), traceback=traceback.format_exc(), diverged=isinstance(error, DivergedError)
        )
        lacks_memory = isinstance(error, torch.OutOfMemoryError)
    # Only now, since the exception held the trial's tensors.
    is_spoiled = not release_gpu()
    if failure:
        yield Event(failure=failure, spoils_worker=is_spoiled, is_out_of_gpu_memory=lacks_memory)


def cause_of(error: Exception) -> str:
    if isinstance(error, DivergedError | EditedPluginError | UnusableGpuError | UnwritableCacheError):
        return str(error)
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return "out of memory. Lower train.batch_size or dataset.image_size, or raise resources.gpus to share less."
    return f"{type(error).__name__}: {error}"


class _TrialRun:
    def __init__(self, job: Job, workspace: Workspace, catalogue: Catalogue) -> None:
        self.job = job
        self.trial = job.trial
        self.workspace = workspace
        self.catalogue = catalogue
        self.storage = Storage(workspace.storage, workspace.lease)
        plugins = catalogue.user_plugins_of(job.trial)
        self.checkpoints = Checkpoints(self.storage, job.trial, workspace.checkpoint_seconds, plugins)
        self.device = training_device(workspace.use_gpu)
        self.runner = TaskRunner(
            job.trial, catalogue, self.device, locate=self.storage.local_copy, extraction=Extraction
        )
        self.images = self.runner.images
        self.evaluator = self._new_evaluator()
        self.steps: list[ResultAfterTask] = []
        self._state: State | None = None
        self._has_extracted = self._has_trained = False

    def events(self) -> Iterator[Event]:
        self.storage.check_lease()
        if stored := self.checkpoints.latest_task():
            self._state = stored.pop("learner")
            self.evaluator.load(stored)
            self.steps = [ResultAfterTask.model_validate(step) for step in stored["steps"]]
            yield Event(task=len(self.steps), steps=self.steps)
        torch.set_num_threads(self.trial.threads)
        keep_freed_memory()
        if self.device.type == "cuda":
            set_gpu_arithmetic(self.trial.train)
        if self._follow_forerunner():
            yield Event(task=len(self.steps), steps=self.steps, reused_tasks=len(self.steps))
        while len(self.steps) < self.job.tasks:
            self._state = self._adopt_task() or (yield from self._learn_task())
            share = peak_gpu_share() if self._has_trained else None
            self._has_trained = False
            yield Event(task=len(self.steps), steps=self.steps, gpu_share=share)
            if share and self.job.until_measured:
                return

    def _new_evaluator(self) -> Evaluator:
        return Evaluator(partial(self.images, split=self.trial.scored_on), self.trial)

    def _follow_forerunner(self) -> bool:
        """Takes over as many tasks as another trial has a checkpoint for, if that is more than this one has."""
        wanted = range(self.job.tasks, len(self.steps), -1)
        for number, key in ((n, key) for n in wanted for key, shared in self.job.forerunners.items() if n <= shared):
            if not (stored := self.checkpoints.of_trial(key, number)):
                continue
            state = stored["learner"]
            evaluator = self._new_evaluator()
            steps = None
            learner = self.runner.learner(state, number)
            # A part may predict by something that its checkpoint lacks.
            with self.runner.limited_threads(), suppress(Exception):
                steps = steps_taken_over(stored, learner, evaluator)
            if steps:
                self.checkpoints.copy_earlier(key, number)
                self.steps = steps
                self.evaluator = evaluator
                self._state = state
                self._save(learner, state)
            return bool(steps)
        return False

    def _next_learner(self) -> Learner:
        """It takes the state over, which may be too large to hold twice."""
        state = self._state
        self._state = None
        return self.runner.learner_for_task(state, len(self.steps))

    def _extract(self, learner: Learner) -> Iterator[Event]:
        """The features of all the job's tasks, at its start, where their progress can be shown."""
        if isinstance(learner.extractor, Extraction) and not self._has_extracted:
            self._has_extracted = True
            tasks = range(self.job.tasks)
            train = [self.images(task, "train") for task in tasks]
            scored = [self.images(task, self.trial.scored_on) for task in tasks]
            extractor = learner.extractor
            passes = [extractor.fill(train if flipped else train + scored, flipped) for flipped in extractor.views]
            for done, due in chain(*passes):
                self.storage.check_lease()
                yield Event(task=len(self.steps), features_done=done, features_due=due)

    def _learn_task(self) -> Generator[Event, None, State]:
        task = len(self.steps)
        learner = self._next_learner()
        with self.runner.limited_threads():
            yield from self._extract(learner)
            training = self.runner.open_task(learner, task)
            ctx = training.ctx
            seconds = yield from self._train(training, task)
            started = time.perf_counter()
            self.runner.end_task(training)
            seconds += time.perf_counter() - started
            state = self.runner.state_of(learner)
            of_training = {
                "losses": training.losses,
                "notes": ctx.notes,
                "train_seconds": seconds,
                "parameters": learner.network.size(),
                "stored_bytes": learner.stored_bytes(),
                "stored_images": len(ctx.train) if self.trial.starts_over == "all" else learner.stored_images(),
                "device": device_name(self.device),
                "gpu_arithmetic": gpu_arithmetic() if self.device.type == "cuda" else "",
                "code_version": self.workspace.code_version,
                "libraries": library_versions(),
                "weights": self.runner.pretrained.description if self.runner.pretrained and not task else None,
            }
            self._score_and_save(learner, state, of_training)
        return state

    def _adopt_task(self) -> State | None:
        """Takes the next task from the search trial that has trained it. That trial never had the test images."""
        number = len(self.steps) + 1
        if not (stored := self.checkpoints.of_candidate(number)):
            return None
        state = stored["learner"]
        searched = ResultAfterTask.model_validate(stored["steps"][-1])
        learner = self.runner.learner(state, number)
        with self.runner.limited_threads():
            if not self._scores_as_it_did(learner, searched):
                return None
            self._score_and_save(self.runner.learner(state, number), state, dict(searched))
        return state

    def _scores_as_it_did(self, learner: Learner, searched: ResultAfterTask) -> bool:
        """False for a part that predicts by something that its checkpoint lacks."""
        evaluator = Evaluator(partial(self.images, split="validation"), self.trial.as_candidate())
        with suppress(Exception):
            again = evaluator.evaluate(learner, len(searched.tasks)).tasks
            return [task.correct for task in again] == [task.correct for task in searched.tasks]
        return False

    def _score_and_save(self, learner: Learner, state: State, of_training: dict[str, Any]) -> None:
        number = len(self.steps) + 1
        measured = vars(self.evaluator.evaluate(learner, number))
        timing = {"checkpoint_seconds": self.checkpoints.take_seconds(), "finished_at": time.time()}
        self.steps = [*self.steps, ResultAfterTask.model_validate(of_training | measured | timing)]
        self._save(learner, state)

    def _save(self, learner: Learner, state: State) -> None:
        """After the newest step."""
        number = len(self.steps)
        head = learner.network.head
        explains = False
        if self.trial.weights and self.trial.scored_on == "test":
            # `predict` and `explain` need neither the data nor the cache.
            self.storage.publish(self.trial.weights)
        if isinstance(head, PrototypeHead) and self.trial.scored_on == "test":
            explains = True
            (train, _) = self.runner.allowed_images(learner, number - 1)
            sources = head.sources[learner.network.tasks[-1].start :]
            save_source_images(self.storage, self.trial.key, number, train, sources)
        keeps_all = explains or self.job.keeps_every_task
        keeps_trained = self.job.keeps_trained_tasks
        self.checkpoints.save_task(
            number,
            {"learner": state, **self.evaluator.state(), "steps": [step.model_dump() for step in self.steps]},
            # A task without epochs is quick to repeat, and may be large: a ridge's Gram matrix takes 400 MB.
            kept=[n for n, step in enumerate(self.steps, 1) if keeps_all or (keeps_trained and step.losses)],
            stands_alone=number == self.job.tasks and not explains,
            is_last=number == len(self.trial.tasks),
        )

    def _train(self, training: TaskTraining, task: int) -> Generator[Event, None, float]:
        """Returns the time that training took, including what was spent before a restart or by another trial."""
        started = time.perf_counter()
        obstacles = training.learner.sharing.obstacles
        # Also before a shared task is taken over, since the hooks that end it may need what these set.
        training.begin()
        seconds = time.perf_counter() - started
        may_share = task == 0 and self.workspace.share_first_task
        if may_share and not obstacles and (shared := self.checkpoints.first_task()):
            training.load(shared)
            return shared["seconds"]
        resume = self.checkpoints.unfinished(task)
        self._has_trained = True
        seconds += resume["seconds"] if resume else 0.0
        yield Event(task=task, epoch=len(resume["losses"]) if resume else 0, epochs=resume["epochs"] if resume else 0)
        started = time.perf_counter()
        for _ in training.epochs(resume):
            seconds += time.perf_counter() - started
            epoch = training.ctx.epoch
            epochs = training.ctx.epochs
            if epoch < epochs and self.checkpoints.is_due():
                self.checkpoints.save_unfinished(task, training.state() | {"seconds": seconds})
            yield Event(task=task, epoch=epoch, epochs=epochs, share_done=training.share_done)
            started = time.perf_counter()
        seconds += time.perf_counter() - started
        if may_share and not obstacles:
            self.checkpoints.save_first_task(training.state() | {"seconds": seconds})
            yield Event(task=task, epoch=training.ctx.epoch, epochs=training.ctx.epochs, first_task_stored=True)
        return seconds
