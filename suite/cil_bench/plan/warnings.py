"""What can be said against a setting before any image is opened."""

from collections import defaultdict
from collections.abc import Iterator

from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.plan.settings import PlannedStream, Setting
from cil_bench.spec.methods.method import Method

_FEW_IMAGES = 5
_FEW_STEPS = 0.1


def data_warnings(setting: Setting, stream: PlannedStream) -> Iterator[DataWarning]:
    source = stream.source
    dataset = stream.dataset
    yield from source.warnings
    if lone := sum(len(task) == 1 for task in stream.tasks):
        yield DataWarning(f"Task-aware accuracy is 1 by definition in the {counted(lone, 'task')} of one class.")
    if source.absence:
        return
    if skipped := [path for name in stream.classes for path in source.skipped(name)]:
        yield DataWarning(f"Left out for their format or name: {counted(len(skipped), 'image file')}.", skipped)
    if setting.uses_validation and setting.streams[0].dataset.validation != setting.resolver.spec.dataset.validation:
        yield DataWarning(
            f"There are no validation images, as {dataset.shots} shots leave none to spare in some class."
        )
    if not dataset.shots:
        yield from _few_images(stream)


def method_warnings(stream: PlannedStream, method: Method) -> Iterator[str]:
    if method.trains and len(stream.tasks[0]) == 1:
        yield "The first task has one class, so there is nothing to tell apart in it. Set scenario.first_task."
    if not stream.source.absence:
        counts = stream.training_counts()
        cautions = (options.caution(counts, method.parts) for options in (method.head, *method.parts.values()))
        yield from filter(None, cautions)
        yield from _few_steps(method, counts)


def _few_images(stream: PlannedStream) -> Iterator[DataWarning]:
    counts = (count for task in stream.training_counts() for count in task)
    few = {name: count for name, count in zip(stream.classes, counts, strict=True) if count < _FEW_IMAGES}
    held = {name: stream.source.count(name, "train") - count for name, count in few.items()}
    if few:
        lines = [f"'{name}' trains on {few[name]}" + f", and holds out {held[name]}" * bool(held[name]) for name in few]
        fix = ["To train on those too, set dataset.validation: 0, or dataset.shots."] * any(held.values())
        text = f"Very few images, under {_FEW_IMAGES} to train on, in {counted(len(few), 'class', 'classes')}."
        yield DataWarning(text, fix + lines)


def _few_steps(method: Method, counts: list[list[int]]) -> Iterator[str]:
    due = max(recipe.steps or 0 for recipe in method.recipes)
    train = method.train.of_task(len(counts) - 1)
    most = train.steps(max(map(sum, counts[1:] or counts)))
    if most < _FEW_STEPS * due:
        problem = f"Its settings were made for about {due:,} optimiser steps a task, and get at most {most:,}"
        yield f"{problem}, so this is no measure of the published method. Raise train.repeats or train.epochs."


def warnings_of(setting: Setting) -> list[str]:
    of_data: list[str] = []
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for method in setting.methods:
        for stream in setting.streams_of(method):
            of_data += map(str, data_warnings(setting, stream))
            for caution in method_warnings(stream, method):
                concerned[caution][method.label] = None
    return [*dict.fromkeys(of_data), *(f"{', '.join(labels)}: {caution}" for caution, labels in concerned.items())]
