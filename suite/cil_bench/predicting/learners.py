"""Restores a learner from its checkpoint."""

from contextlib import suppress

import torch

from cil_bench.base.errors import InputError
from cil_bench.networks.pretrained import Pretrained, pretrained_for
from cil_bench.predicting.choice import Chosen
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.checkpoint_names import task_checkpoint
from cil_bench.store.checkpoints import State, load_checkpoint
from cil_bench.training.learner import Learner


def stored_state(chosen: Chosen) -> State:
    name = task_checkpoint(chosen.key, chosen.step)
    if (stored := load_checkpoint(chosen.storage, name)) is None:
        problem = f"the weights after step {chosen.step}, {chosen.storage.location}/{name}, are missing or damaged."
        raise InputError(f"{problem} Restore them, or run the spec into another --out.")
    return stored["learner"]


def stored_learner(chosen: Chosen, catalogue: Catalogue, device: torch.device) -> Learner:
    state = stored_state(chosen)
    pretrained = _pretrained(chosen)
    learner = Learner(chosen.trial, catalogue, device, chosen.step, pretrained)
    try:
        learner.load(state)
    except RuntimeError:
        if chosen.trial.weights and not pretrained:
            problem = "needs its pretrained weights, which are neither in the folder nor in the cache"
            raise InputError(f"{chosen.row.method} {problem}. Run its spec again, which trains nothing.") from None
        raise InputError(f"{chosen.row.method} no longer fits its weights: its code has changed.") from None
    for module in (learner.network, *learner.parts.values()):
        module.eval()
    return learner


def _pretrained(chosen: Chosen) -> Pretrained | None:
    """`None` if they are nowhere to be found, which is no loss to a checkpoint that holds all its weights."""
    with suppress(FileNotFoundError):
        if chosen.trial.weights:
            return pretrained_for(chosen.trial, chosen.storage.local_copy(chosen.trial.weights))
    return None
