"""Turns another trial's checkpoint into the one that this trial would have written itself."""

from cil_bench.evaluation.drift import in_a_plane
from cil_bench.evaluation.evaluator import Evaluator
from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.store.checkpoints import State
from cil_bench.training.learner import Learner


def steps_taken_over(stored: State, learner: Learner, evaluator: Evaluator) -> list[ResultAfterTask] | None:
    """Leaves the fresh `evaluator` as it would be after them. `None` if `learner` does not score as it did.

    The newest step is scored again, because what is measured there depends on which task follows, if any.
    """
    *earlier, newest = map(ResultAfterTask.model_validate, stored["steps"])
    number = len(earlier) + 1
    evaluator.load(stored | {"reference_maps": stored["reference_maps"][: number - 1], "drift": {}})
    again = evaluator.evaluate(learner, learner.stream.evaluation_after(number))
    if [task.correct for task in again.tasks] != [task.correct for task in newest.tasks]:
        return None
    drift = newest.drift
    state = evaluator.state()
    if state["drift"]:
        evaluator.load(state | {"drift": stored["drift"] | {"upcoming": state["drift"]["upcoming"]}})
    if drift:
        paths = in_a_plane(stored["drift"]["path"]).flatten(2).tolist() if number == len(learner.stream.tasks) else []
        drift = drift.model_copy(update={"paths": paths})
    return [*earlier, ResultAfterTask.model_validate(dict(newest) | vars(again) | {"drift": drift})]
