"""Builds the stream of a class-incremental trial, in which each task has all images of some new classes."""

from functools import cache, partial

from cil_bench.base.files import cache_folder
from cil_bench.data.holding_out import hold_out
from cil_bench.data.image_store import CachedFile, Locate, MappedStore
from cil_bench.data.stream import EvaluationPoint, LabelledIds, Stream, Task
from cil_bench.spec.trial import ClassData, Trial


def class_incremental_stream(trial: Trial, locate: Locate | None = None) -> Stream:
    """Returns the trial's stream. It opens no file until images are asked for.

    `locate` returns the local path of a cache entry. By default it looks in this machine's cache.
    """
    classes = [entry for task in trial.tasks for entry in task]
    store = MappedStore(_files(classes), trial.framing, locate or cache_folder().joinpath)
    tasks = [_task(trial, classes, labels) for labels in trial.task_labels]

    @cache
    def scored_in_task(number: int) -> LabelledIds:
        # A search's trials have no test images, and are scored on those that they hold out.
        if trial.scored_on == "validation":
            return tasks[number].validation
        labels = tasks[number].new_labels
        return LabelledIds.joined([LabelledIds.of_class(store.all_ids(_test_file(label)), label) for label in labels])

    def scored_after(tasks_seen: int) -> LabelledIds:
        return LabelledIds.joined([scored_in_task(number) for number in range(tasks_seen)])

    evaluations = [EvaluationPoint(seen, partial(scored_after, seen)) for seen in range(1, len(tasks) + 1)]
    return Stream(store, trial.class_names, tasks, evaluations)


def _task(trial: Trial, classes: list[ClassData], labels: range) -> Task:
    train = []
    validation = []
    for label in labels:
        entry = classes[label]
        train_rows, validation_rows = hold_out(entry.train_images, trial.validation, trial.seed, entry.name)
        train.append(LabelledIds.of_class(MappedStore.ids(_train_file(label), train_rows), label))
        validation.append(LabelledIds.of_class(MappedStore.ids(_train_file(label), validation_rows), label))
    return Task(LabelledIds.joined(train), LabelledIds.joined(validation), labels)


def _files(classes: list[ClassData]) -> list[CachedFile | None]:
    """Lists each class's training file and then its test file, or a gap where it has none.

    An id thus depends on nothing but the image's label and row. It holds in every trial that starts with the same
    tasks, and in a search's trial as in the ranked one. Checkpoints store ids, so this numbering must not change.
    """
    files: list[CachedFile | None] = []
    for entry in classes:
        files.append(CachedFile(entry.train, entry.uncropped))
        files.append(CachedFile(entry.test) if entry.test else None)
    return files


def _train_file(label: int) -> int:
    return 2 * label


def _test_file(label: int) -> int:
    return 2 * label + 1
