"""Multiplies what a short run measured, to the images, epochs and tasks of the real trials."""

from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from cil_bench.commands.estimate.frozen_layers import SampleFeatures
from cil_bench.commands.estimate.short_run import ShortRun, TimedTask
from cil_bench.data.stream import Split
from cil_bench.plan.settings import Plan
from cil_bench.plugin import PROTOTYPES
from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.remaining_work import ExpectedTrial
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoint_names import SMALL_STATE_BYTES
from cil_bench.training.feeder import FEATURE_CACHE_BYTES
from cil_bench.worker.devices import release_gpu, training_device
from cil_bench.worker.extraction import shard_sizes
from cil_bench.worker.failures import cause_of
from cil_bench.worker.task_runner import TaskRunner


@dataclass
class TrialCost:
    """What one trial needs. Its `passing_bytes` are checkpoints that exist only while it runs."""

    seconds: float = 0.0
    checkpoint_bytes: float = 0
    passing_bytes: int = 0
    feature_bytes: int = 0
    memory_bytes: int = 0
    gpu_memory_bytes: int = 0
    may_stop_early: bool = False


class _ImageCounts(NamedTuple):
    """How many images one real task trains on, has in its memory, holds out, and adds to those that are scored."""

    train: int
    memory: int
    validation: int
    scored: int


class Pricer:
    """Gives each method's trials their costs. What trials share is charged to the first that needs it."""

    def __init__(self, plan: Plan, stored_first_tasks: set[str], use_gpu: bool, keeps_tasks: bool) -> None:
        self._plan = plan
        self._device = training_device(use_gpu)
        self._keeps_tasks = keeps_tasks
        self._sample_features: SampleFeatures = {}
        # The keys of trials, first tasks, trunks and feature shards that are stored, or are charged already.
        self._paid: set[object] = set(stored_first_tasks)
        # A process's first optimiser takes seconds to import its code, for which no method should be charged.
        torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()

    def costs(self, method: MethodTrials, expected: list[ExpectedTrial]) -> tuple[list[TrialCost], str | None]:
        """Returns the costs of the method's trials, or else why it could not be timed."""
        runs: dict[str, ShortRun] = {}
        try:
            # One short run, of the longest, serves all trials that have the same network.
            for entry in sorted(expected, key=lambda entry: len(entry.trial.tasks), reverse=True):
                network = _network_of(entry.trial)
                if network not in runs:
                    runs[network] = ShortRun(entry.trial, self._plan.catalogue, self._device, self._sample_features)
                    release_gpu()
        except Exception as error:
            return [], cause_of(error)
        return [self._cost(method, entry, runs[_network_of(entry.trial)]) for entry in expected], None

    def _cost(self, method: MethodTrials, expected: ExpectedTrial, run: ShortRun) -> TrialCost:
        """Returns what one trial adds to the study's costs. Another method may have asked for the very same trial."""
        trial = expected.trial
        cost = TrialCost(memory_bytes=run.memory.bytes, gpu_memory_bytes=run.memory.gpu_bytes)
        if not self._is_first_to_pay(trial.key) and not expected.is_provisional:
            return cost
        runner = TaskRunner(trial, self._plan.catalogue, self._device)
        counts = _image_counts(runner)
        timed = [run.stand_in_for(task) for task in range(len(counts))]
        # Each of these arrays has the seconds of every task.
        epochs = np.array([_epoch_seconds(trial, task, count, run) for task, count in enumerate(counts)])
        epochs += [_query_seconds(trial, task, count, run) for task, count in enumerate(counts)]
        hooks = np.array([_hook_seconds(task, count) for task, count in zip(timed, counts, strict=True)])
        scoring = np.cumsum([count.scored for count in counts]) * [task.seconds_per_scored_image for task in timed]
        if trial.evaluate_every:
            # A task has at most one evaluation after each of its batches.
            images_between = max(trial.evaluate_every, trial.train.batch_size)
            scoring *= [1 + count.train // images_between for count in counts]

        if expected.is_adopted:
            # It scores the search's winner twice: on the validation images, as a check, and on the test images.
            seconds = 2 * scoring
        else:
            if self._plan.spec.checkpoints.share_first_task and run.may_share_first_task and expected.chances[0]:
                if self._is_first_to_pay(trial.first_task_key) or expected.is_provisional:
                    cost.checkpoint_bytes += timed[0].checkpoint_bytes
                else:
                    epochs[0] = 0
            trunk = self._trunk_images(trial, counts, run) * run.frozen.seconds_per_image
            seconds = epochs + hooks + scoring + trunk
        unstored_images = self._unstored_images(runner, run)
        cost.seconds = float(seconds @ expected.chances) + unstored_images * run.frozen.seconds_per_image
        cost.feature_bytes = unstored_images * run.frozen.bytes_per_image
        cost.may_stop_early = run.may_stop_early
        self._add_checkpoints(cost, method, expected, run)
        return cost

    def _is_first_to_pay(self, key: object) -> bool:
        """Marks the work with this key as paid for, and says whether it was not before."""
        is_first = key not in self._paid
        self._paid.add(key)
        return is_first

    def _unstored_images(self, runner: TaskRunner, run: ShortRun) -> int:
        """Returns how many images the trial must add to the feature store. Only training images are mirrored."""
        count = 0
        for flipped, store in run.frozen.stores.items():
            splits: list[Split] = ["train"] if flipped else ["train", runner.trial.scored_on]
            for task, split in product(range(len(runner.trial.tasks)), splits):
                for shard, size in shard_sizes(runner.images(task, split)).items():
                    if not store.has(shard) and self._is_first_to_pay((store.folder, shard)):
                        count += size
        return count

    def _trunk_images(self, trial: Trial, counts: list[_ImageCounts], run: ShortRun) -> np.ndarray:
        """Returns for each task how many images pass through the frozen trunk, besides those in the timed steps."""
        if run.frozen.stores:
            return np.zeros(len(counts))
        augment = trial.train.augment
        # Under other augmentation than flips, the trunk's outputs cannot be kept, and the timed steps include it.
        train = np.array([count.train + count.memory if augment.only_flips else 0 for count in counts])
        scored = np.array([count.scored for count in counts])
        if 2 * train.max() * run.frozen.bytes_per_image > FEATURE_CACHE_BYTES:
            # The outputs were kept for the sample, but those of a real task do not fit.
            return train * trial.train.epochs + np.cumsum(scored)
        images = train * augment.views + scored
        same_outputs = (trial.backbone.model_dump_json(), trial.seed, tuple(trial.class_names))
        # On a CPU, a worker keeps the outputs for its later trials, as far as they fit.
        are_kept = self._device.type == "cpu" and images.sum() * run.frozen.bytes_per_image <= FEATURE_CACHE_BYTES
        if are_kept and not self._is_first_to_pay(same_outputs):
            return np.zeros(len(counts))
        return images

    def _add_checkpoints(self, cost: TrialCost, method: MethodTrials, expected: ExpectedTrial, run: ShortRun) -> None:
        """Adds the bytes of the trial's checkpoints, which grow on from task to task as they did in the short run."""
        sizes = [task.checkpoint_bytes for task in run.tasks][: len(expected.chances)]
        while len(sizes) < len(expected.chances):
            sizes.append(sizes[-1] + max(0, sizes[-1] - sizes[-2]))
        is_search = expected.trial.scored_on != "test"
        earlier = 0.0
        for task, size in enumerate(sizes[:-1]):
            timed = run.stand_in_for(task)
            if is_search:
                is_kept = method.searches_a_ranked_stream
            else:
                is_worth_keeping = bool(timed.phases) or size - timed.unchanged_bytes <= SMALL_STATE_BYTES
                is_kept = PROTOTYPES in method.method.head.provides or (self._keeps_tasks and is_worth_keeping)
            if is_kept:
                earlier += (size - timed.unchanged_bytes) * expected.chances[task]
        # A running trial also has the checkpoint before its newest, and one inside the task with an optimiser's state.
        cost.passing_bytes = sizes[-1] * (4 if method.trains else 1)
        if not is_search:
            cost.checkpoint_bytes += earlier + sizes[-1]
            return
        # A search holds the checkpoints of its best trial so far, and those of the one that is running.
        cost.passing_bytes += sizes[-1] + int(2 * earlier)
        if self._keeps_tasks and method.search_may_continue:
            cost.checkpoint_bytes += sizes[-1]


def _network_of(trial: Trial) -> str:
    """Returns a text that is equal for trials whose steps take equally long."""
    first_task_parts = [part.name for part in trial.first_task_parts]
    return repr((trial.backbone, trial.framing, trial.head.name, first_task_parts))


def _image_counts(runner: TaskRunner) -> list[_ImageCounts]:
    """Counts the images of each real task. A method that starts over trains on all so far, or on its memory."""
    trial = runner.trial
    counts = []
    seen = 0
    memory = 0
    for number, task in enumerate(runner.stream.tasks):
        train = len(task.train)
        seen += train
        memory_after = min(seen, trial.memory.capacity(task.new_labels.stop)) if trial.memory else 0
        if trial.starts_over:
            train = memory_after if trial.starts_over == "memory" else seen
        scored = len(runner.images(number, trial.scored_on))
        counts.append(_ImageCounts(train, memory, len(task.validation), scored))
        memory = memory_after
    return counts


def _epoch_seconds(trial: Trial, task: int, count: _ImageCounts, run: ShortRun) -> float:
    """Returns the seconds of a real task's epochs: their optimiser steps, and their passes over validation images."""
    timed = run.stand_in_for(task)
    schedule_of = 0 if trial.starts_over else task
    train = trial.train.of_task(schedule_of)
    if train.steps and timed.phases:
        seconds_per_image = fmean(seconds for _, seconds in timed.phases)
        return train.steps * train.batch_size * seconds_per_image
    # A search's trials may differ in their epochs from the one that was timed.
    epoch_factor = train.epochs / run.trial.train.of_task(schedule_of).epochs
    seconds = 0.0
    for phase, seconds_per_image in timed.phases:
        # The images that a phase has beyond its task's own come from the memory.
        from_memory = min(max(0, len(phase.data) - timed.train_images), timed.memory_images)
        images = (len(phase.data) - from_memory) * count.train / timed.train_images
        if from_memory:
            images += from_memory * count.memory / timed.memory_images
        epoch_seconds = images * train.passes(int(images)) * seconds_per_image
        if phase.needs_validation:
            epoch_seconds += count.validation * timed.seconds_per_new_image
        seconds += phase.epochs * epoch_factor * epoch_seconds
    return seconds


def _query_seconds(trial: Trial, task: int, count: _ImageCounts, run: ShortRun) -> float:
    """Returns the seconds for the queries of a real task's training images, if the timed steps left them out."""
    timed = run.stand_in_for(task)
    if not timed.has_cached_queries:
        return 0.0
    train = trial.train.of_task(0 if trial.starts_over else task)
    queries = count.train * min(train.augment.views, train.times_shown(count.train))
    # A query is one of the two passes that score a new image.
    return queries * timed.seconds_per_new_image / 2


def _hook_seconds(timed: TimedTask, count: _ImageCounts) -> float:
    """Returns the seconds of a real task's hooks.

    They are taken to pass over the task's images once, as herding does, unless they were too quick for that.
    """
    seconds_per_image = min(timed.seconds_per_new_image, timed.hook_seconds / timed.train_images)
    return timed.hook_seconds + (count.train - timed.train_images) * seconds_per_image
