"""From the three tasks of a dry run to all tasks of all the trials that it stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from cil_bench.base.files import cache_folder
from cil_bench.commands.estimate.timings import TimedTask, Timing
from cil_bench.plan.trials import training_counts
from cil_bench.schedule.remaining_work import Expected
from cil_bench.spec.trial import Trial

# What a worker remembers of frozen stages' outputs; see `recent_trunks`, which needs torch.
REMEMBERED_TRUNK_BYTES = 2**30


@dataclass(frozen=True)
class Timed:
    trial: Trial
    timing: Timing

    def by_task(
        self, value: Callable[[TimedTask], float], tasks: int, per: Sequence[float] | None = None
    ) -> np.ndarray:
        """Between the timed tasks, `value` per unit of `per` lies on a straight line."""
        timed = self.timing.tasks
        rates = [value(task) / (per[task.task] if per else 1) for task in timed]
        return np.interp(range(tasks), [task.task for task in timed], rates)


@dataclass
class Cost:
    seconds: float = 0.0
    checkpoint_bytes: float = 0.0
    feature_bytes: float = 0.0
    passing_bytes: float = 0.0
    """Checkpoints that exist only while the trial runs."""


@dataclass
class Ledger:
    """Charges what trials share to the first that needs it."""

    slots: int
    shares_first_tasks: bool
    keeps_tasks: bool
    first_tasks: set[str]
    """Those that are stored or paid for."""
    _trials: set[str] = field(default_factory=set)
    _features: set[tuple[str, str]] = field(default_factory=set)
    _trunks: dict[object, int] = field(default_factory=dict)
    """How many workers have computed each."""
    trunk_bytes: float = 0.0

    def features(self, timing: Timing) -> Cost:
        cost = Cost()
        for lack in timing.features:
            images = sum(count for entry, count in lack.missing.items() if (lack.store, entry) not in self._features)
            self._features |= {(lack.store, entry) for entry in lack.missing}
            cost.seconds += images * lack.image_seconds
            cost.feature_bytes += images * lack.image_bytes
        return cost

    def trial(self, expected: Expected, timed: Timed, keeps_every_task: bool, keeps_last: bool) -> Cost:
        trial = expected.trial
        count = len(expected.trial.tasks)
        if trial.key in self._trials and not expected.is_provisional:
            return Cost()
        self._trials.add(trial.key)

        def scaled(value: Callable[[TimedTask], float], measure: Callable[[Trial], list[float]]) -> np.ndarray:
            return timed.by_task(value, count, measure(timed.trial)) * measure(trial)

        epochs = scaled(lambda task: task.epochs, _shown_images)
        hooks = scaled(lambda task: task.hooks, _images)
        scoring = scaled(lambda task: task.scoring, _scored_images)
        upkeep = timed.by_task(lambda task: task.upkeep, count)
        trunks = self._trunk_seconds(expected, timed)
        cost = self._checkpoints(expected, timed, keeps_every_task, keeps_last)
        if self.shares_first_tasks and timed.timing.first_task_bytes and expected.chances[0]:
            if trial.first_task_key in self.first_tasks and not expected.is_provisional:
                epochs[0] = 0
            else:
                self.first_tasks.add(trial.first_task_key)
                cost.checkpoint_bytes += timed.timing.first_task_bytes
        if expected.is_adopted:
            # It builds each task's learner twice, and scores the validation images again too.
            checking = timed.by_task(lambda task: task.scoring, count, _scored_images(timed.trial))
            seconds = 2 * upkeep + scoring + checking * _scored_images(trial.as_candidate())
        else:
            seconds = epochs + hooks + scoring + upkeep + trunks
        cost.seconds = float(seconds @ expected.chances)
        return cost

    def _trunk_seconds(self, expected: Expected, timed: Timed) -> np.ndarray:
        """The last task's scoring has met the test images of all tasks in between, so those are left out."""
        trial = expected.trial
        timing = timed.timing
        seconds = timed.by_task(lambda task: task.trunks, len(trial.tasks))
        seconds[2:-1] = seconds[1:2] * _share_for_training(timed.trial)
        if not timing.trunk_bytes or expected.is_adopted:
            return seconds
        first = tuple(entry.train for entry in trial.tasks[0])
        kind = trial.backbone.model_dump_json(), trial.train.batch_size, trial.seed, first
        if kind not in self._trunks:
            self.trunk_bytes += timing.trunk_bytes * max(1, len(trial.tasks) / len(timing.tasks))
        self._trunks[kind] = self._trunks.get(kind, 0) + 1
        is_remembered = self._trunks[kind] > self.slots and self.trunk_bytes <= REMEMBERED_TRUNK_BYTES
        return seconds * (not is_remembered)

    def _checkpoints(self, expected: Expected, timed: Timed, keeps_every_task: bool, keeps_last: bool) -> Cost:
        count = len(expected.trial.tasks)
        is_ranked = expected.trial.scored_on == "test"
        whole = timed.by_task(lambda task: task.whole_bytes, count)
        changed = timed.by_task(lambda task: task.changed_bytes, count)
        has_trained = timed.by_task(lambda task: task.has_trained, count) > 0
        is_kept = (has_trained & (self.keeps_tasks and is_ranked)) | keeps_every_task
        earlier = float((changed * is_kept * expected.chances)[:-1].sum())
        # One before the newest, and one inside the task with an optimiser's state.
        passing = whole[-1] * (1 + 3 * has_trained.any())
        if is_ranked:
            return Cost(0, earlier + (changed if keeps_every_task else whole)[-1], 0, passing)
        return Cost(0, whole[-1] * keeps_last, 0, passing + whole[-1] + 2 * earlier)


def _images(trial: Trial) -> list[float]:
    return [sum(task) for task in training_counts(trial)]


def _shown_images(trial: Trial) -> list[float]:
    trains = [trial.train.of_task(0 if trial.starts_over else task) for task in range(len(trial.tasks))]
    by_task = zip(trains, _images(trial), strict=True)
    return [train.epochs * images * train.passes(int(images)) for train, images in by_task]


def _scored_images(trial: Trial) -> list[float]:
    """After each task, of all tasks so far."""
    if trial.scored_on == "validation":
        held = (sum(entry.train_images for entry in task) for task in trial.tasks)
        return [*accumulate(count - trained for count, trained in zip(held, _images(trial), strict=True))]
    return [*accumulate(sum(len(np.load(cache_folder() / str(e.test), "r")) for e in task) for task in trial.tasks)]


def _share_for_training(trial: Trial) -> float:
    trained = sum(_images(trial)) * (1 + trial.train.augment.flip)
    return trained / (trained + _scored_images(trial)[-1])
