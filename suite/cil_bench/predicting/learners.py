"""Restores a learner from its checkpoint."""

import torch

from cil_bench.base.errors import InputError
from cil_bench.data.trial_stream import stream_of
from cil_bench.networks.pretrained import Pretrained, pretrained_for
from cil_bench.predicting.find_model import ChosenModel
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.checkpoint_names import task_checkpoint
from cil_bench.store.checkpoints import State, load_checkpoint
from cil_bench.training.learner import Learner


def stored_state(chosen: ChosenModel) -> State:
    """Returns the learner's state from the model's checkpoint."""
    name = task_checkpoint(chosen.key, chosen.after_task)
    stored = load_checkpoint(chosen.storage, name)
    if stored is None and chosen.after_task < len(chosen.trial.tasks):
        problem = f"the checkpoint of {chosen.row.method} after task {chosen.after_task} is not there, or is damaged."
        reasons = "A run keeps none under --keep last, nor a large one of a task without epochs."
        raise InputError(f"{problem} {reasons} Run the spec into another --out, if need be with only those tasks.")
    if stored is None:
        place = f"{chosen.storage.location}/{name}"
        problem = f"the weights after step {chosen.after_task}, {place}, are missing or damaged."
        raise InputError(f"{problem} Restore them, or run the spec into another --out.")
    return stored["learner"]


def stored_learner(chosen: ChosenModel, catalogue: Catalogue, device: torch.device) -> Learner:
    """Builds the model's learner on `device`, loads its checkpoint, and returns it ready to predict."""
    state = stored_state(chosen)
    pretrained = _pretrained(chosen)
    stream = stream_of(chosen.trial)
    try:
        learner = Learner(
            chosen.trial, stream, catalogue, device, chosen.after_task, pretrained, chosen.storage.local_copy
        )
    except FileNotFoundError:
        raise _lost_weights(chosen) from None
    try:
        # The memory's images are in the cache, which predicting must do without.
        learner.load_without_memory(state)
    except RuntimeError:
        if chosen.trial.weights and not pretrained:
            raise _lost_weights(chosen) from None
        raise InputError(f"{chosen.row.method} no longer fits its weights: its code has changed.") from None
    for module in (learner.network, *learner.parts.values()):
        module.eval()
    return learner


def _lost_weights(chosen: ChosenModel) -> InputError:
    problem = "needs its pretrained weights, which are neither in the folder nor in the cache"
    return InputError(f"{chosen.row.method} {problem}. Run its spec again, which trains nothing.")


def _pretrained(chosen: ChosenModel) -> Pretrained | None:
    """Returns the trial's pretrained weights, or `None` if it has none or they are lost.

    A checkpoint that holds all its weights loads without them.
    """
    if not chosen.trial.weights:
        return None
    try:
        return pretrained_for(chosen.trial, chosen.storage.local_copy(chosen.trial.weights))
    except FileNotFoundError:
        return None
