"""Checkpoints of formats 1 to 3, with the state that has been added since."""

from typing import Any

from cil_bench.store.migrations.format_3 import RESERVOIRS

State = dict[str, Any]


def migrated(state: State) -> State:
    if "phase" in state:
        # It was written within a task's training.
        state.setdefault("restarts", [])
        state.setdefault("obstacles", {})
    for learner in filter(None, [state["learner"], state.get("best")]):
        _complete_learner(learner)
    return state


def _complete_learner(learner: State) -> None:
    if "memory" in learner:
        memory = learner["memory"]["_extra_state"]
        memory.setdefault("shapes", None)
        memory.setdefault("remembered", {})
        # Images had no ids, which −1 says, so they keep their pixels for as long as the memory holds them.
        memory["ids"] = memory["labels"].new_full(memory["labels"].shape, -1)
    for name in learner["parts"].keys() & set(RESERVOIRS):
        learner["parts"][name]["_extra_state"].setdefault("allotment", None)
    if "nearest_mean" in learner["parts"]:
        # Each class's count of images. Only a class that returns needs it, and none did.
        learner["parts"]["nearest_mean"].setdefault("_extra_state", {})
    if "random_ridge" in learner["parts"]:
        # The chosen ridge and the count of images. A stream can go on without them if every task chooses for itself.
        learner["parts"]["random_ridge"].setdefault("_extra_state", (0.0, 0))
