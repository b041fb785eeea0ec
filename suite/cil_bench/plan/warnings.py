"""Finds the warnings about a setting that can be given before any image is opened."""

from collections import defaultdict
from collections.abc import Iterator

from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.plan.settings import PlannedStream, Setting
from cil_bench.spec.methods.method import Method

_FEW_IMAGES = 5
# A method is warned of if it gets less than this share of the optimiser steps that its recipe was made for.
_FEW_STEPS = 0.1


def warnings_of(setting: Setting) -> list[str]:
    """Returns all of a setting's warnings for the terminal, each once. One about methods starts with their labels."""
    about_data: list[str] = []
    labels_by_warning: dict[str, list[str]] = defaultdict(list)
    for method in setting.methods:
        for stream in setting.streams_of(method):
            about_data += [str(warning) for warning in data_warnings(setting, stream)]
            for warning in method_warnings(stream, method):
                if method.label not in labels_by_warning[warning]:
                    labels_by_warning[warning].append(method.label)
    about_methods = [f"{', '.join(labels)}: {warning}" for warning, labels in labels_by_warning.items()]
    return [*dict.fromkeys(about_data), *about_methods]


def data_warnings(setting: Setting, stream: PlannedStream) -> Iterator[DataWarning]:
    """Yields the warnings about one seed's classes and files."""
    source = stream.source
    yield from source.warnings
    tasks_of_one_class = sum(len(task) == 1 for task in stream.tasks)
    if tasks_of_one_class and not stream.scenario.overlap:
        tasks = counted(tasks_of_one_class, "task")
        yield DataWarning(f"Task-aware accuracy is 1 by definition in the {tasks} of one class.")
    if source.absence:
        return

    skipped = [path for name in stream.classes for path in source.skipped(name)]
    if skipped:
        yield DataWarning(f"Left out for their format or name: {counted(len(skipped), 'image file')}.", skipped)
    shots = stream.dataset.shots
    lost_validation = setting.streams[0].dataset.validation != setting.resolver.spec.dataset.validation
    if setting.uses_validation and lost_validation:
        yield DataWarning(f"There are no validation images, as {shots} shots leave none to spare in some class.")
    if not shots:
        yield from _few_images(stream)


def method_warnings(stream: PlannedStream, method: Method) -> Iterator[str]:
    """Yields the reasons why these tasks may be no fair test of the method, those of its head and parts included."""
    if method.trains and len(stream.arrivals[0]) == 1:
        yield "The first task has one class, so there is nothing to tell apart in it. Set scenario.first_task."
    if stream.source.absence:
        return
    counts = stream.training_counts()
    by_class = _as_one_task(stream) if stream.scenario.overlap else counts
    for options in method.components.values():
        if warning := options.caution(by_class, method.parts):
            yield warning
    yield from _few_steps(method, counts)


def _as_one_task(stream: PlannedStream) -> list[list[int]]:
    """Returns each label's training images over all tasks, for a stream in which no class belongs to one task."""
    counts = [stream.training_count(name) for name in stream.classes]
    labels = stream.label_count
    return [[sum(counts[label::labels]) for label in range(labels)]]


def _few_images(stream: PlannedStream) -> Iterator[DataWarning]:
    """Yields one warning that lists the classes with very few training images, if there are any."""
    small_classes = [name for name in stream.classes if stream.training_count(name) < _FEW_IMAGES]
    if not small_classes:
        return
    details = []
    holds_any_out = False
    for name in small_classes:
        trained_on = stream.training_count(name)
        held_out = stream.source.count(name, "train") - trained_on
        line = f"'{name}' trains on {trained_on}"
        if held_out:
            line += f", and holds out {held_out}"
            holds_any_out = True
        details.append(line)
    if holds_any_out:
        details.insert(0, "To train on those too, set dataset.validation: 0, or dataset.shots.")
    classes = counted(len(small_classes), "class", "classes")
    yield DataWarning(f"Very few images, under {_FEW_IMAGES} to train on, in {classes}.", details)


def _few_steps(method: Method, counts: list[list[int]]) -> Iterator[str]:
    """Yields a warning if even the largest later task has far fewer optimiser steps than the method's paper."""
    due = max(recipe.steps or 0 for recipe in method.recipes)
    later_tasks = counts[1:] if len(counts) > 1 else counts
    most_images = max(sum(task) for task in later_tasks)
    most_steps = method.train.of_task(len(counts) - 1).step_count(most_images)
    if most_steps < _FEW_STEPS * due:
        problem = f"Its settings were made for about {due:,} optimiser steps a task, and get at most {most_steps:,}"
        keys = "train.steps" if method.train.steps else "train.repeats or train.epochs"
        method_as_meant = "the method as it was designed" if method.ours else "the published method"
        yield f"{problem}, so this is no measure of {method_as_meant}. Raise {keys}."
