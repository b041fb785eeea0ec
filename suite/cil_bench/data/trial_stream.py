"""Builds the stream that a trial describes: class-incremental, domain-incremental or blurry."""

from functools import cache, partial

import numpy as np

from cil_bench.base.files import cache_folder
from cil_bench.base.hashing import derive_seed
from cil_bench.base.proportions import scaled_counts
from cil_bench.data.holding_out import hold_out
from cil_bench.data.image_store import CachedFile, Locate, MappedStore
from cil_bench.data.stream import EvaluationPoint, LabelledIds, Stream, Task
from cil_bench.spec.trial import ClassData, Trial


def stream_of(trial: Trial, locate: Locate | None = None) -> Stream:
    """Returns the trial's stream. It opens no file until images are asked for.

    `locate` returns the local path of a cache entry. By default it looks in this machine's cache.
    """
    store = MappedStore(
        _files(trial.classes), trial.framing, locate or cache_folder().joinpath, trial.value_range or ()
    )
    train: list[list[LabelledIds]] = [[] for _ in trial.tasks]
    validation: list[list[LabelledIds]] = [[] for _ in trial.tasks]
    # For each task, this has the number and the label of each class that first appears in it.
    arrivals: list[dict[int, int]] = [{} for _ in trial.tasks]
    held_out: list[LabelledIds] = []
    for task, (entries, labels) in enumerate(zip(trial.tasks, trial.task_labels, strict=True)):
        for entry, label in zip(entries, labels, strict=True):
            number = len(held_out)
            arrivals[task][number] = label
            train_rows, validation_rows = hold_out(entry.train_images, trial.validation, trial.seed, entry.name)
            held_out.append(_training_ids(number, validation_rows, label))
            for by_task, rows in ((train, train_rows), (validation, validation_rows)):
                for receiver, own_rows in _rows_by_task(trial, entry, task, rows).items():
                    by_task[receiver].append(_training_ids(number, own_rows, label))

    @cache
    def scored_under(task: int) -> LabelledIds:
        # A search's trials have no test images, and are scored on those that they hold out.
        if trial.scored_on == "validation":
            return LabelledIds.joined([held_out[number] for number in arrivals[task]])
        by_class = [
            LabelledIds.of_class(store.all_ids(_test_file(number)), label) for number, label in arrivals[task].items()
        ]
        return LabelledIds.joined(by_class)

    def scored_after(tasks_seen: int) -> LabelledIds:
        return LabelledIds.joined([scored_under(task) for task in range(tasks_seen)])

    tasks = []
    seen = 0
    for task, labels in enumerate(trial.task_labels):
        new_labels = range(seen, labels.stop)
        tasks.append(Task(LabelledIds.joined(train[task]), LabelledIds.joined(validation[task]), new_labels))
        seen = labels.stop
    evaluations = [EvaluationPoint(count, partial(scored_after, count)) for count in range(1, len(tasks) + 1)]
    domain_tests = scored_under if trial.stream == "domain" else None
    return Stream(store, trial.class_names, tasks, evaluations, domain_tests)


def _rows_by_task(trial: Trial, entry: ClassData, first_task: int, rows: np.ndarray) -> dict[int, np.ndarray]:
    """Divides some of a class's images among the tasks. Unless the stream is blurry, its first task has them all."""
    if entry.images_by_task is None:
        return {first_task: rows}
    shuffled = np.random.RandomState(derive_seed(trial.seed, "blurry rows", entry.name)).permutation(rows)
    ends = np.cumsum(scaled_counts(entry.images_by_task, len(rows)))
    # A search may train on fewer tasks than the images were dealt to.
    pieces = np.split(shuffled, ends[:-1])[: len(trial.tasks)]
    return {task: np.sort(piece) for task, piece in enumerate(pieces) if len(piece)}


def _training_ids(class_number: int, rows: np.ndarray, label: int) -> LabelledIds:
    return LabelledIds.of_class(MappedStore.ids(_train_file(class_number), rows), label)


def _files(classes: list[ClassData]) -> list[CachedFile | None]:
    """Lists each class's training file and then its test file, or a gap where it has none.

    An id thus depends on nothing but the class's place in the stream and the image's row. It holds in every trial that
    starts with the same tasks, and in a search's trial as in the ranked one. Checkpoints store ids, so this numbering
    must not change.
    """
    files: list[CachedFile | None] = []
    for entry in classes:
        files.append(CachedFile(entry.train, entry.uncropped))
        files.append(CachedFile(entry.test) if entry.test else None)
    return files


def _train_file(class_number: int) -> int:
    return 2 * class_number


def _test_file(class_number: int) -> int:
    return 2 * class_number + 1
