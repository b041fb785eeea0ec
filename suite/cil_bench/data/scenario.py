"""Which classes form which task, and which training images are held out."""

from collections import Counter
from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from cil_bench.base.errors import InputError, suggestion
from cil_bench.base.hashing import derive_seed
from cil_bench.data.class_names import as_printed, likenesses, spelled_out
from cil_bench.data.published_orders import LISTED_ORDERS
from cil_bench.spec.schema import Scenario

Sorting = Callable[[list[str]], list[str]]


class ScenarioError(InputError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def split_into_tasks(
    classes: list[str], scenario: Scenario, seed: int, sort: Sorting = sorted, group: Sorting = list
) -> list[list[str]]:
    order = class_order(classes, scenario, seed, sort)
    order = order if isinstance(scenario.order, list) else group(order)
    if scenario.skip >= len(order):
        raise ScenarioError("skip", f"there are only {len(order)} classes. Skip fewer.")
    order = order[scenario.skip :]
    if scenario.classes and scenario.classes > len(order):
        raise ScenarioError("classes", f"there are only {len(order)} classes to take from. Ask for at most that.")
    order = order[: scenario.classes]
    return [order[start:stop] for start, stop in pairwise([0, *accumulate(task_sizes(len(order), scenario))])]


def class_order(classes: list[str], scenario: Scenario, seed: int, sort: Sorting = sorted) -> list[str]:
    order = scenario.order
    if isinstance(order, list):
        by_print = {as_printed(name): name for name in classes}
        order = [by_print.get(as_printed(name), name) for name in order]
        for name, count in Counter(order).items():
            if name not in classes:
                raise ScenarioError("order", _no_such_class(name, classes))
            if count > 1:
                raise ScenarioError("order", f"'{name}' is listed {count} times. List each class once.")
        return order
    if order == "sorted":
        return sort(classes)
    if order == "labels":
        return classes
    if labels := LISTED_ORDERS.get(str(order)):
        if len(labels) != len(classes):
            raise ScenarioError("order", f"{order} orders {len(labels)} classes, and there are {len(classes)}.")
        return [classes[label] for label in labels]
    seeds = {"random": derive_seed(seed, "class order"), "seed": seed, "icarl": 1993}
    state = np.random.RandomState(seeds[order] if isinstance(order, str) else order)
    return [classes[label] for label in state.permutation(len(classes))]


def _no_such_class(name: str, classes: list[str]) -> str:
    alike = [known for known in classes if set(likenesses(known)) & set(likenesses(name))]
    fix = f"Did you mean {spelled_out(alike[0])}?" if alike else suggestion(name, classes)
    return f"the data set has no class {spelled_out(name)}. {fix}"


def task_sizes(classes: int, scenario: Scenario) -> list[int]:
    """Where the tasks do not divide the classes, the earlier tasks take one more."""
    tasks = scenario.tasks
    first = scenario.first_task
    if isinstance(tasks, list):
        if first is not None:
            raise ScenarioError("first_task", "scenario.tasks already lists every size. Remove this key.")
        if sum(tasks) != classes:
            fix = f"Change them, or set scenario.classes: {sum(tasks)}." if sum(tasks) < classes else "Lower them."
            raise ScenarioError("tasks", f"the sizes add up to {sum(tasks)}, but there are {classes} classes. {fix}")
        return tasks
    if tasks > classes:
        raise ScenarioError("tasks", f"{classes} classes cannot fill {tasks} tasks. Use at most {classes}.")
    if first is None:
        return _even_sizes(classes, tasks)
    if tasks == 1 and first != classes:
        raise ScenarioError("tasks", "counts the first task too, so the other classes have no task. Use at least 2.")
    if first > (most := classes - tasks + 1):
        problem = f"{first} of {classes} classes leaves too few for {tasks - 1} more tasks. Use at most {most}."
        raise ScenarioError("first_task", problem)
    return [first, *_even_sizes(classes - first, tasks - 1)]


def _even_sizes(classes: int, tasks: int) -> list[int]:
    return [classes // tasks + (task < classes % tasks) for task in range(tasks)]


def validation_count(images: int, share: float) -> int:
    """At least one image is held out if any are to be, and at least one is left to train on."""
    return min(max(round(images * share), 1), images - 1) if share else 0


def hold_out(images: int, share: float, seed: int, class_name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a class's training images to train on, and those to validate on."""
    rows = np.random.RandomState(derive_seed(seed, "validation", class_name)).permutation(images)
    held = validation_count(images, share)
    return np.sort(rows[held:]), np.sort(rows[:held])
