"""Times a short but real run of a trial: a few steps of each phase, on about one batch of each task's images."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from statistics import median

import torch

from cil_bench.commands.estimate.frozen_layers import FrozenLayers, SampleFeatures
from cil_bench.commands.estimate.meters import PeakMemory, Stopwatch
from cil_bench.data.images import Images
from cil_bench.data.trial_stream import stream_of
from cil_bench.evaluation.kept_passes import KeptPasses
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoints import State, is_same, serialise, snapshot
from cil_bench.training.allocator import keep_freed_memory
from cil_bench.training.context import TrainingStep
from cil_bench.training.learner import Learner
from cil_bench.training.loop import TaskTraining
from cil_bench.training.phase import Phase
from cil_bench.training.torch_settings import restoring_torch_settings
from cil_bench.worker.devices import set_gpu_arithmetic
from cil_bench.worker.task_runner import TaskRunner

# A phase is timed until its steps have taken so long, or are so many.
STEP_SECONDS = 1.0
MOST_STEPS = 10
_LEAST_IMAGES_PER_CLASS = 4


@dataclass
class TimedTask:
    """What one task of the short run took. Hooks are all that is neither an optimiser step nor an evaluation."""

    train_images: int = 0
    memory_images: int = 0
    # Each phase that takes steps, with its seconds for one image.
    phases: list[tuple[Phase, float]] = field(default_factory=list)
    # Whether the timed steps took their queries from a cache, whose filling is in none of these times.
    has_cached_queries: bool = False
    hook_seconds: float = 0.0
    # An evaluation leaves out passes that the last one ran, so it may take less for an image than a hook does.
    seconds_per_scored_image: float = 0.0
    seconds_per_new_image: float = 0.0
    checkpoint_bytes: int = 0
    # The weights that are as the task before left them, which a checkpoint may leave out.
    unchanged_bytes: int = 0


class ShortRun:
    """Runs when it is built, and then holds what it measured. It writes nothing, and its numbers are no result.

    It times the first two tasks, as later ones cost the same for each image. If the network grows, it times them all.
    """

    def __init__(self, trial: Trial, catalogue: Catalogue, device: torch.device, features: SampleFeatures) -> None:
        self.trial = trial
        self.tasks: list[TimedTask] = []
        self.may_share_first_task = False
        self.may_stop_early = False
        self._stopwatch = Stopwatch(device)
        self.frozen = FrozenLayers(len(stream_of(trial).tasks[0].train), self._stopwatch, features)
        # With so many repeats, an epoch has several full batches even if its phase has only one image.
        short_trial = trial.changed(train=trial.train.model_copy(update={"repeats": 3 * trial.train.batch_size}))
        runner = TaskRunner(short_trial, catalogue, device, sample=self._sample, extraction=self.frozen.extractor)
        self._runner = runner
        self._evaluator = runner.evaluator()
        with restoring_torch_settings(), PeakMemory(device) as self.memory:
            torch.set_num_threads(trial.threads)
            keep_freed_memory()
            if device.type == "cuda":
                set_gpu_arithmetic(trial.train)
            self._time_tasks()

    def stand_in_for(self, task: int) -> TimedTask:
        """Returns the timing of this task, counted from 0, or else that of the last task that was timed."""
        return self.tasks[min(task, len(self.tasks) - 1)]

    def _sample(self, images: Images) -> Images:
        """Returns the first few images of each class, in whole batches, since a small batch is slow for its size."""
        labels = images.labels.unique()
        place_in_class = torch.zeros_like(images.labels)
        for label in labels:
            is_member = images.labels == label
            place_in_class[is_member] = torch.arange(int(is_member.sum()))
        batch_size = self.trial.train.batch_size
        batches = math.ceil(_LEAST_IMAGES_PER_CLASS * len(labels) / batch_size)
        positions = place_in_class.argsort(stable=True)[: batches * batch_size]
        return images.subset(positions.sort().values)

    def _time_tasks(self) -> None:
        state = None
        for task in range(len(self.trial.tasks)):
            self.tasks.append(TimedTask())
            learner, state = self._time_learning(task, state)
            with self._runner.limited_threads():
                self._time_evaluation(learner, task)
                if task == 0:
                    self.frozen.time_trunk(learner.network, self._runner.images(0, "train"))
            network_grows = learner.network.head.expands_encoder or bool(learner.network.encoder.adapters)
            if task >= 1 and not network_grows:
                break

    def _time_learning(self, task: int, earlier: State | None) -> tuple[Learner, State]:
        """Takes the `earlier` state through a task, and returns the learner with its new state."""
        timed = self.tasks[task]
        started = self._stopwatch.read()
        learner = self._runner.learner_for_task(earlier, task)
        with self._runner.limited_threads():
            training = self._runner.open_task(learner, task)
            timed.train_images = len(training.ctx.train)
            timed.memory_images = learner.stored_images()
            if len(self._runner.stream.tasks[task].validation):
                self.may_stop_early |= any(phase.patience for phase in training.begin())
            training.choose_steps = lambda steps: self._few_timed_steps(steps, training)
            for _ in training.epochs():
                pass
            if task == 0:
                self.may_share_first_task = not learner.sharing.obstacles
            training.end()
        state = self._runner.state_of(learner)
        timed.checkpoint_bytes = len(serialise(state))
        timed.hook_seconds = self._stopwatch.read() - started
        if earlier:
            for name, value in state["network"].items():
                if is_same(value, earlier["network"].get(name)):
                    timed.unchanged_bytes += value.nbytes
        return learner, state

    def _few_timed_steps(self, steps: Iterator[TrainingStep], training: TaskTraining) -> Iterator[TrainingStep]:
        """Yields a few steps of a phase's first epoch, and times them. The later epochs run only their hooks."""
        phase = training.ctx.phase
        timed_phases = self.tasks[-1].phases
        if phase is None or (timed_phases and timed_phases[-1][0] is phase):
            return
        durations = []
        with self._stopwatch.left_out():
            started = self._stopwatch.read()
            for step in islice(steps, MOST_STEPS):
                self.tasks[-1].has_cached_queries |= step._cached.bare_map is not None
                yield step
                durations.append(self._stopwatch.read() - started)
                started = self._stopwatch.read()
                if sum(durations[1:]) > STEP_SECONDS:
                    break
        if len(durations) > 1:
            # The first step chooses kernels and fills caches.
            del durations[0]
        timed_phases.append((phase, median(durations) / training.settings.batch_size))

    def _time_evaluation(self, learner: Learner, task: int) -> None:
        """Evaluates several times. The first is not counted, as it chooses kernels and fills caches."""
        timed = self.tasks[task]
        before = snapshot(self._evaluator.state())
        earlier_passes = self._evaluator.kept_passes

        def seconds_per_image(passes: KeptPasses) -> float:
            self._evaluator.load(snapshot(before))
            self._evaluator.kept_passes = passes
            started = self._stopwatch.read()
            scores = self._evaluator.evaluate(learner, self._runner.stream.evaluation_after(task + 1)).tasks
            return (self._stopwatch.read() - started) / sum(sum(score.images) for score in scores)

        seconds_per_image(KeptPasses())
        timed.seconds_per_new_image = seconds_per_image(KeptPasses())
        timed.seconds_per_scored_image = timed.seconds_per_new_image
        if task > 0 and learner.network.encoder.may_recall_passes:
            timed.seconds_per_scored_image = seconds_per_image(earlier_passes)
