"""Checks that another trial's checkpoint still scores as it did, before a trial goes on from it."""

from cil_bench.evaluation.drift import in_a_plane
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.store.checkpoints import State
from cil_bench.training.learner import Learner


def stored_results(checkpoint: State) -> list[ResultAfterTask]:
    """Returns the result after each task that the checkpoint's trial had finished."""
    return [ResultAfterTask.model_validate(result) for result in checkpoint["steps"]]


def rescored_results(checkpoint: State, learner: Learner, evaluator: Evaluator) -> list[ResultAfterTask] | None:
    """Scores the checkpoint's newest task again, and returns all its results as the learner's trial would have them.

    It returns `None` if the counts differ from the stored ones. That happens when a part predicts by something that
    its state lacks, and such a checkpoint cannot stand in for the training.

    Args:
        learner: It was restored from the checkpoint.
        evaluator: A new one, on the split that the checkpoint was scored on. It is left as it would be after that task.
    """
    *earlier, newest = stored_results(checkpoint)
    number = len(earlier) + 1
    evaluator.load(checkpoint | {"reference_maps": checkpoint["reference_maps"][: number - 1], "drift": {}})
    again = evaluator.evaluate(learner, evaluator.stream.evaluation_after(number))
    if [task.correct for task in again.tasks] != [task.correct for task in newest.tasks]:
        return None

    # The drift needs the means of the task before, which are gone, so the stored drift stays. Only what depends on the
    # task that follows is replaced: that task's true means, and the paths, which are drawn after the last task.
    state = evaluator.state()
    if state["drift"]:
        evaluator.load(state | {"drift": checkpoint["drift"] | {"upcoming": state["drift"]["upcoming"]}})
    drift = newest.drift
    if drift:
        is_last = number == len(learner.stream.tasks)
        paths = in_a_plane(checkpoint["drift"]["path"]).flatten(2).tolist() if is_last else []
        drift = drift.model_copy(update={"paths": paths})
    return [*earlier, ResultAfterTask.model_validate(dict(newest) | vars(again) | {"drift": drift})]
