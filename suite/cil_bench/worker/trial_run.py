"""Runs one job as a stream of events. Both executors call this, which is why their numbers agree."""

import time
import traceback
from collections.abc import Generator, Iterator
from functools import partial, reduce
from operator import add

import torch
from threadpoolctl import threadpool_limits

from cil_bench.data.images import Images
from cil_bench.data.stream import task_images
from cil_bench.errors import DivergedError
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.networks.head import PrototypeHead
from cil_bench.networks.probe import describe_weights
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.checkpoints import Checkpoints, State, deserialise, serialise
from cil_bench.store.records import Failure
from cil_bench.store.source_images import save_source_images
from cil_bench.store.storage import Storage
from cil_bench.training.allocator import keep_freed_memory
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.worker.jobs import Event, Job, Workspace


def run_job(job: Job, workspace: Workspace, catalogue: Catalogue) -> Iterator[Event]:
    """Never raises for a fault of the trial: the last event carries it."""
    try:
        yield from _TrialRun(job, workspace, catalogue).events()
    except Exception as error:
        failure = Failure(
            cause=_cause(error), traceback=traceback.format_exc(), diverged=isinstance(error, DivergedError)
        )
        yield Event(failure=failure)


def _cause(error: Exception) -> str:
    if isinstance(error, DivergedError):
        return str(error)
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return "out of memory. Lower train.batch_size or dataset.image_size, or raise resources.gpus to share less."
    return f"{type(error).__name__}: {error}"


class _TrialRun:
    def __init__(self, job: Job, workspace: Workspace, catalogue: Catalogue) -> None:
        self.job, self.trial, self.workspace, self.catalogue = job, job.trial, workspace, catalogue
        self.storage = Storage(workspace.storage, workspace.lease)
        self.checkpoints = Checkpoints(self.storage, job.trial, workspace.checkpoint_seconds)
        self.images = partial(task_images, job.trial, locate=self.storage.local_copy)
        self.evaluator = Evaluator(partial(self.images, split=job.trial.scored_on), job.trial)
        self.device = torch.device("cuda" if workspace.use_gpu and torch.cuda.is_available() else "cpu")
        self.steps: list[ResultAfterTask] = []
        self.weights: str | None = None

    def events(self) -> Iterator[Event]:
        self.storage.check_lease()
        state = None
        if stored := self.checkpoints.latest_task():
            state = stored["learner"]
            self.evaluator.load(stored)
            self.steps = [ResultAfterTask.model_validate(step) for step in stored["steps"]]
            yield Event(task=len(self.steps), steps=self.steps)
        torch.set_num_threads(self.trial.threads)
        keep_freed_memory()
        while len(self.steps) < self.job.tasks:
            learner = self._learner(state)
            # After the parts are built, so that the libraries they import are limited too.
            with threadpool_limits(self.trial.threads):
                state = yield from self._task(learner)
            yield Event(task=len(self.steps), steps=self.steps)

    def _learner(self, state: State | None) -> Learner:
        """Every task starts from a fresh learner and the stored state, so resuming is the ordinary path."""
        if state and not self.trial.starts_over:
            learner = Learner(self.trial, self.catalogue, self.device, len(self.steps))
            learner.load(state)
            return learner
        learner = Learner(self.trial, self.catalogue, self.device)
        if state and learner.memory is not None:
            learner.memory.load_state_dict(state["memory"])
        if self.trial.weights:
            weights = torch.load(self.storage.local_copy(self.trial.weights), weights_only=True)
            learner.network.encoder.model.load_state_dict(weights)
            self.weights = describe_weights(self.trial.weights, weights)
        return learner

    def _task_images(self, learner: Learner, task: int) -> tuple[Images, Images]:
        """What the method may train and validate on."""
        tasks = range(task + 1) if self.trial.starts_over == "all" else [task]
        train, validation = (reduce(add, [self.images(n, split) for n in tasks]) for split in ("train", "validation"))
        if self.trial.starts_over != "memory":
            return train, validation
        assert learner.memory is not None, "A part that starts over from the memory must declare a budget."
        learner.seed("memory", task)
        learner.memory.add(train.subset(torch.randperm(len(train))), self.trial.task_labels[task].stop)
        stored = learner.memory.images
        return stored, stored.subset(torch.arange(0))

    def _task(self, learner: Learner) -> Generator[Event, None, State]:
        task = len(self.steps)
        ctx = learner.open_task(*self._task_images(learner, task))
        training = TaskTraining(learner, ctx)
        seconds = yield from self._train(training, task)
        started = time.perf_counter()
        learner.end_task(ctx)
        seconds += time.perf_counter() - started
        # Taken before the evaluation, so nothing that a part learns from scoring test images can reach a later task.
        state, stored_bytes = deserialise(serialise(learner.state())), learner.stored_bytes()
        if self.workspace.use_gpu and self.device.type == "cpu":
            ctx.notes.append("Ray gave it a GPU that torch could not use, so it ran on the CPU.")

        evaluation = self.evaluator.evaluate(learner, task + 1)
        step = ResultAfterTask(
            tasks=evaluation.tasks,
            drift=evaluation.drift,
            confusion=evaluation.confusion,
            losses=training.losses,
            notes=ctx.notes,
            train_seconds=seconds,
            checkpoint_seconds=self.checkpoints.take_seconds(),
            parameters=learner.network.size(),
            stored_bytes=stored_bytes,
            device=torch.cuda.get_device_name() if self.device.type == "cuda" else "cpu",
            code_version=self.workspace.code_version,
            finished_at=time.time(),
            weights=None if task else self.weights,
        )
        self.steps = [*self.steps, step]
        head, explains = learner.network.head, False
        if isinstance(head, PrototypeHead) and self.trial.scored_on == "test":
            explains = True
            save_source_images(self.storage, self.trial.key, task + 1, ctx.train, head.sources[ctx.classes.start :])
        self.checkpoints.save_task(
            task + 1,
            {"learner": state, **self.evaluator.state(), "steps": [step.model_dump() for step in self.steps]},
            keep_all=explains,
            is_last=task + 1 == len(self.trial.tasks),
        )
        return state

    def _train(self, training: TaskTraining, task: int) -> Generator[Event, None, float]:
        """Returns the time that training took, including what was spent before a restart or by another trial."""
        is_shared = task == 0 and self.workspace.share_first_task
        if is_shared and (shared := self.checkpoints.first_task()):
            training.load(shared)
            return shared["seconds"]
        resume = self.checkpoints.unfinished(task)
        seconds = resume["seconds"] if resume else 0.0
        yield Event(task=task, epoch=len(resume["losses"]) if resume else 0, epochs=resume["epochs"] if resume else 0)
        started = time.perf_counter()
        for _ in training.epochs(resume):
            seconds += time.perf_counter() - started
            epoch, epochs = training.ctx.epoch, training.ctx.epochs
            if epoch < epochs and self.checkpoints.is_due():
                self.checkpoints.save_unfinished(task, training.state() | {"seconds": seconds})
            yield Event(task=task, epoch=epoch, epochs=epochs)
            started = time.perf_counter()
        seconds += time.perf_counter() - started
        if is_shared:
            self.checkpoints.save_first_task(training.state() | {"seconds": seconds})
            yield Event(task=task, epoch=training.ctx.epoch, epochs=training.ctx.epochs, first_task_stored=True)
        return seconds
