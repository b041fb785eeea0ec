"""Gives a rough measure of a trial's time before it runs, to start the longest first and to tell the time left."""

from itertools import accumulate

from cil_bench.spec.methods.method import Method
from cil_bench.spec.trial import Trial

# A forward pass, such as a teacher's, costs this much relative to a training step.
_FORWARD_COST = 0.35


def trial_work(trial: Trial, method: Method, tasks_done: float | None = None) -> float:
    """Returns the work of the trial's first `tasks_done` tasks, or of all. It counts pixels that are trained on."""
    if tasks_done is None:
        tasks_done = len(trial.tasks)
    parts = method.parts.values()
    trains_later_tasks = method.trains and all(part.trains_later_tasks for part in parts)
    own_passes = sum(part.step_cost for part in parts)
    has_teacher = any(part.uses_teacher for part in parts)
    # A method that replays in passes of its own has no longer epochs for a larger memory.
    images_by_task = _epoch_images(trial, joins_memory=not own_passes)
    work = 0.0
    for task, images in enumerate(images_by_task):
        share_done = min(1, max(0, tasks_done - task))
        is_trained = trains_later_tasks if task > 0 else method.trains
        if not is_trained:
            # Its classifier is still fitted to the embeddings of the task's images.
            work += images * _FORWARD_COST * share_done
            continue
        train = trial.train.of_task(0 if trial.starts_over else task)
        shown = train.steps * train.batch_size if train.steps else train.epochs * train.passes(images) * images
        passes = 1 + own_passes
        if has_teacher and task > 0:
            passes += _FORWARD_COST
        work += shown * passes * share_done
    return work * trial.image_size**2


def _epoch_images(trial: Trial, joins_memory: bool) -> list[int]:
    """Returns how many images each task trains on. With `joins_memory`, those stored before it are among them."""
    arriving = _arriving_images(trial)
    seen = list(accumulate(arriving))
    if not trial.memory:
        return seen if trial.starts_over else arriving
    capacities = [trial.memory.capacity(labels.stop) for labels in trial.task_labels]
    stored_after = [min(pair) for pair in zip(seen, capacities, strict=True)]
    if trial.starts_over:
        return stored_after if trial.starts_over == "memory" else seen
    if not joins_memory:
        return arriving
    stored_before = [0, *stored_after[:-1]]
    return [own + stored for own, stored in zip(arriving, stored_before, strict=True)]


def _arriving_images(trial: Trial) -> list[int]:
    """Returns how many training images each task brings. A blurry stream spreads a class over several tasks."""
    images = [0] * len(trial.tasks)
    for task, entries in enumerate(trial.tasks):
        for entry in entries:
            if entry.images_by_task:
                images = [sum(pair) for pair in zip(images, entry.images_by_task, strict=False)]
            else:
                images[task] += entry.train_images
    return images
