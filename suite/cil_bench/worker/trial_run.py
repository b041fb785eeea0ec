"""Runs one job as a stream of events. Both executors call this, which is why their numbers agree."""

import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import torch

from cil_bench.base.errors import DivergedError
from cil_bench.data.trial_stream import stream_of
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.evaluation.plugin_metrics import Debugger, Meters
from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.networks.head import PrototypeHead
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.checkpoint_names import SMALL_STATE_BYTES
from cil_bench.store.checkpoints import Checkpoints, State, load_checkpoint
from cil_bench.store.source_images import save_source_images
from cil_bench.store.storage import Storage
from cil_bench.training.allocator import keep_freed_memory
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.training.torch_settings import restoring_torch_settings
from cil_bench.worker.anytime import AnytimeScores
from cil_bench.worker.code_version import library_versions
from cil_bench.worker.devices import (
    device_name,
    gpu_arithmetic,
    is_out_of_gpu_memory,
    peak_gpu_share,
    release_gpu,
    set_gpu_arithmetic,
    training_device,
)
from cil_bench.worker.extraction import Extraction
from cil_bench.worker.failures import failure_of, trace_divergence
from cil_bench.worker.jobs import Event, Job, StoredPrefix, Workspace
from cil_bench.worker.remeasuring import remeasure
from cil_bench.worker.rescoring import rescored_results, stored_results
from cil_bench.worker.task_runner import TaskRunner


def run_job(job: Job, workspace: Workspace, catalogue: Catalogue, debugger: Debugger | None = None) -> Iterator[Event]:
    """Runs the job and yields its events. A fault of the trial is never raised: the last event carries it."""
    failure = None
    lacks_memory = False
    try:
        with restoring_torch_settings():
            yield from _TrialRun(job, workspace, catalogue, Meters(catalogue, debugger)).events()
    except Exception as error:
        own_modules = catalogue.modules_of(job.trial)
        failure = failure_of(error, own_modules)
        lacks_memory = is_out_of_gpu_memory(error)
        # A search's candidate that diverges has only lost.
        has_only_lost = failure.diverged and job.trial.scored_on == "validation"
        if debugger and not has_only_lost:
            debugger(error, own_modules)
    # The GPU is released only now, since the exception held the trial's tensors.
    is_spoiled = not release_gpu()
    if failure:
        yield Event(failure=failure, spoils_worker=is_spoiled, is_out_of_gpu_memory=lacks_memory)


class _TrialRun:
    """Resumes a trial, takes over what other trials have stored of it, and learns the remaining tasks."""

    def __init__(self, job: Job, workspace: Workspace, catalogue: Catalogue, meters: Meters) -> None:
        self._job = job
        self._trial = job.trial
        self._workspace = workspace
        self._meters = meters
        self._storage = Storage(workspace.storage, workspace.lease)
        plugins = catalogue.user_plugins_of(job.trial)
        self._checkpoints = Checkpoints(self._storage, job.trial.key, workspace.checkpoint_seconds, plugins)
        self._device = training_device(workspace.use_gpu)
        locate = self._storage.local_copy
        self._runner = TaskRunner(job.trial, catalogue, self._device, locate=locate, extraction=Extraction)
        self._untried_prefixes = [prefix for prefix in job.prefixes if 0 < prefix.tasks <= job.tasks]
        self._has_extracted = False
        self._has_run_epochs = False
        # These three are what a checkpoint holds after a task.
        self._state: State | None = None
        self._evaluator = self._new_evaluator()
        self._results: list[ResultAfterTask] = []

    @property
    def _tasks_done(self) -> int:
        return len(self._results)

    def events(self) -> Iterator[Event]:
        self._storage.check_lease()
        if self._job.lacking_metrics:
            self._set_up_torch()
            yield from remeasure(self._job, self._runner, self._storage, self._meters)
            return
        if self._resume():
            yield Event(task=self._tasks_done, results=self._results)
        self._set_up_torch()
        while self._tasks_done < self._job.tasks:
            if prefix := self._go_on_from_longest_prefix():
                reused = 0 if prefix.is_from_search else prefix.tasks
                yield Event(task=self._tasks_done, results=self._results, reused_tasks=reused)
                continue
            yield from self._learn_task()
            gpu_share = peak_gpu_share() if self._has_run_epochs else None
            yield Event(task=self._tasks_done, results=self._results, gpu_share=gpu_share)
            if gpu_share and self._job.until_measured:
                return

    def _resume(self) -> bool:
        """Restores the trial's own newest checkpoint after a task, and says whether there was one."""
        checkpoint = self._checkpoints.latest_task()
        if not checkpoint:
            return False
        self._state = checkpoint["learner"]
        self._evaluator.load(checkpoint)
        self._results = stored_results(checkpoint)
        return True

    def _set_up_torch(self) -> None:
        torch.set_num_threads(self._trial.threads)
        keep_freed_memory()
        if self._device.type == "cuda":
            set_gpu_arithmetic(self._trial.train)

    def _new_evaluator(self) -> Evaluator:
        """Builds the trial's own evaluator. Nothing shows the plug-ins' metrics of a search's trial, so it has none."""
        return self._runner.evaluator(self._meters if self._trial.scored_on == "test" else None)

    def _search_evaluator(self) -> Evaluator:
        """Builds an evaluator that scores the validation images, as this trial's twin in a search did."""
        trial = self._trial.as_candidate()
        return Evaluator(trial, stream_of(trial, self._storage.local_copy))

    def _go_on_from_longest_prefix(self) -> StoredPrefix | None:
        """Takes over the furthest checkpoint that another trial has stored for this one, and returns it, if any."""
        for prefix in list(filter(self._can_follow, self._untried_prefixes)):
            self._untried_prefixes.remove(prefix)
            checkpoint = load_checkpoint(self._storage, prefix.checkpoint)
            if not checkpoint:
                continue
            if self._take_over(prefix, checkpoint):
                return prefix
            # A part predicts by something that its state lacks, so no other checkpoint can be trusted either.
            self._untried_prefixes.clear()
            break
        return None

    def _can_follow(self, prefix: StoredPrefix) -> bool:
        if prefix.is_from_search:
            # The test images must be scored after every task, so none can be skipped.
            return prefix.tasks == self._tasks_done + 1
        return prefix.tasks > self._tasks_done

    def _take_over(self, prefix: StoredPrefix, checkpoint: State) -> bool:
        """Makes another trial's checkpoint this trial's own, unless it no longer scores as it did."""
        state = checkpoint["learner"]
        learner = self._runner.learner(state, prefix.tasks)
        evaluator = self._search_evaluator() if prefix.is_from_search else self._new_evaluator()
        results = None
        # A part whose state is incomplete may also raise. The trial then trains, which shows any real fault again.
        with self._runner.limited_threads(), suppress(Exception):
            results = rescored_results(checkpoint, learner, evaluator)
        if not results:
            return False

        self._state = state
        if prefix.is_from_search:
            # A new learner, because a part may have changed while it scored the validation images.
            learner = self._runner.learner(state, prefix.tasks)
            with self._runner.limited_threads():
                self._score(learner, dict(results[-1]))
        else:
            self._checkpoints.copy_files_before(prefix.checkpoint, prefix.tasks)
            self._evaluator = evaluator
            self._results = results
        self._save(learner)
        return True

    def _learn_task(self) -> Iterator[Event]:
        """Trains the next task, scores all tasks so far, and saves a checkpoint."""
        task = self._tasks_done
        learner = self._runner.learner_for_task(self._state, task)
        # The learner has the state now, which may be too large to hold twice.
        self._state = None
        with self._runner.limited_threads():
            yield from self._extract_features(learner)
            training = self._runner.open_task(learner, task)
            anytime = AnytimeScores(self._runner, self._evaluator, learner, task)
            if self._trial.evaluate_every:
                training.choose_steps = anytime.watch
            try:
                seconds = yield from self._train(training, task)
            except DivergedError as error:
                raise trace_divergence(self._runner, self._checkpoints, task, training.ctx.epoch) or error from None
            started = time.perf_counter()
            training.end()
            seconds += time.perf_counter() - started - anytime.seconds
            self._state = self._runner.state_of(learner)
            self._score(learner, self._facts_of(training, task, seconds) | anytime.results())
            self._save(learner)

    def _extract_features(self, learner: Learner) -> Iterator[Event]:
        """Stores a frozen backbone's features for all the job's tasks at once, so that their progress can be shown."""
        extraction = learner.extractor
        if not isinstance(extraction, Extraction) or self._has_extracted:
            return
        self._has_extracted = True
        tasks = range(self._job.tasks)
        train = [self._runner.images(task, "train") for task in tasks] if learner.reads_training_images else []
        scored = [self._runner.images(task, "test") for task in tasks]
        for flipped in extraction.views:
            # Only training images are ever mirrored.
            for done, due in extraction.fill(train if flipped else train + scored, flipped):
                self._storage.check_lease()
                yield Event(task=self._tasks_done, features_done=done, features_due=due)

    def _train(self, training: TaskTraining, task: int) -> Generator[Event, None, float]:
        """Runs the epochs that no checkpoint holds yet.

        It returns the seconds of training, including those that were spent before a restart or by another trial.
        """
        started = time.perf_counter()
        # This comes even before a shared task is taken over, since the hooks that end it may need what these set.
        training.begin()
        seconds = time.perf_counter() - started

        shared_name = self._shared_checkpoint(training, task)
        shared = load_checkpoint(self._storage, shared_name) if shared_name else None
        self._has_run_epochs = not shared
        if shared:
            training.load(shared)
            return shared["seconds"]

        seconds = yield from self._run_epochs(training, task, seconds)
        # It is asked again, because a part may have done something in those epochs that rules out sharing.
        if shared_name := self._shared_checkpoint(training, task):
            self._checkpoints.save_shared(shared_name, training.state() | {"seconds": seconds})
            yield Event(task=task, epoch=training.ctx.epoch, epochs=training.ctx.epochs, first_task_stored=True)
        return seconds

    def _shared_checkpoint(self, training: TaskTraining, task: int) -> str | None:
        """Returns the name of the checkpoint through which trials share this task's epochs, if they may."""
        if task > 0 or self._trial.evaluate_every or training.learner.sharing.obstacles:
            return None
        return next((prefix.checkpoint for prefix in self._job.prefixes if prefix.tasks == 0), None)

    def _run_epochs(self, training: TaskTraining, task: int, seconds: float) -> Generator[Event, None, float]:
        """Trains from the trial's own checkpoint within the task, if any. Returns `seconds` plus the epochs' time."""
        unfinished = self._checkpoints.unfinished(task)
        if unfinished:
            seconds += unfinished["seconds"]
            yield Event(task=task, epoch=len(unfinished["losses"]), epochs=unfinished["epochs"])
        else:
            yield Event(task=task)
        ctx = training.ctx
        started = time.perf_counter()
        for _ in training.epochs(unfinished):
            seconds += time.perf_counter() - started
            if ctx.epoch < ctx.epochs and self._checkpoints.is_due():
                self._checkpoints.save_unfinished(task, training.state() | {"seconds": seconds})
            yield Event(task=task, epoch=ctx.epoch, epochs=ctx.epochs, share_done=training.share_done)
            started = time.perf_counter()
        return seconds + time.perf_counter() - started

    def _facts_of(self, training: TaskTraining, task: int, seconds: float) -> dict[str, Any]:
        """Returns the fields of a `ResultAfterTask` that describe the training."""
        learner = training.learner
        pretrained = self._runner.pretrained
        trains_on_all_images = self._trial.starts_over == "all"
        return {
            "losses": training.losses,
            "logged": training.logged,
            "notes": training.ctx.notes,
            "train_seconds": seconds,
            "parameters": learner.network.size(),
            "stored_bytes": learner.stored_bytes(),
            "stored_images": len(training.ctx.train) if trains_on_all_images else learner.stored_images(),
            "device": device_name(self._device),
            "gpu_arithmetic": gpu_arithmetic() if self._device.type == "cuda" else "",
            "code_version": self._workspace.code_version,
            "libraries": library_versions(),
            "weights": pretrained.description if pretrained and task == 0 else None,
        }

    def _score(self, learner: Learner, facts: dict[str, Any]) -> None:
        """Evaluates the learner after its newest task, and adds the result, with these `facts` of the training."""
        point = self._evaluator.stream.evaluation_after(self._tasks_done + 1)
        measured = vars(self._evaluator.evaluate(learner, point))
        timing = {"checkpoint_seconds": self._checkpoints.take_seconds(), "finished_at": time.time()}
        # A new list, because events that were sent earlier still hold the old one.
        self._results = [*self._results, ResultAfterTask.model_validate(facts | measured | timing)]

    def _save(self, learner: Learner) -> None:
        """Writes the checkpoint after the newest task, and what `predict` and `explain` need beside it."""
        number = self._tasks_done
        is_ranked = self._trial.scored_on == "test"
        if is_ranked:
            # With the weights in the storage, `predict` and `explain` need neither the data nor the cache.
            for entry in self._trial.pretrained_entries:
                self._storage.publish(entry)
        head = learner.network.head
        explains = False
        if is_ranked and isinstance(head, PrototypeHead):
            explains = True
            train, _ = self._runner.allowed_images(learner, number - 1)
            sources = head.sources[learner.network.tasks[-1].start :]
            save_source_images(self._storage, self._trial.key, number, train, sources)
        results = [result.model_dump() for result in self._results]
        self._checkpoints.save_task(
            number,
            {"learner": self._state, **self._evaluator.state(), "steps": results},
            kept=self._kept_tasks(explains),
            stands_alone=number == self._job.tasks and not explains,
            is_last=number == len(self._runner.stream.tasks),
        )

    def _kept_tasks(self, explains: bool) -> list[int]:
        """Returns the tasks whose checkpoints stay on the disk, counting from 1."""
        if explains or self._job.keeps_every_task:
            return list(range(1, self._tasks_done + 1))
        if not self._job.keeps_trained_tasks:
            return []
        # A task without epochs is quick to repeat, and may be large: a ridge's Gram matrix takes 400 MB.
        return [
            number
            for number, result in enumerate(self._results, 1)
            if result.losses or (result.stored_bytes or 0) <= SMALL_STATE_BYTES
        ]
