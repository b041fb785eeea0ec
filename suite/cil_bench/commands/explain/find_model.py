"""Finds the model to explain. It needs no torch, so a wrong choice is refused at once."""

from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.plugin import PROTOTYPES
from cil_bench.predicting.find_model import ChosenModel, WantedModel, matching_rows, model_after_task, recorded_rows
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.remote_folder import open_folder


def choose(path: str | Path, wanted: WantedModel, catalogue: Catalogue) -> ChosenModel:
    """Returns a model with prototypes. By default it is the first such method's first seed, after its latest task."""
    folder = open_folder(path)
    recorded = recorded_rows(folder, matching_rows(folder, wanted, catalogue))
    trained = [entry for entry in recorded if entry.record.steps]
    if not trained:
        subject = f"{wanted.method} has not" if wanted.method else "No method has"
        raise InputError(f"{subject} finished a task yet.")

    explainable = [entry for entry in trained if may_have_prototypes(entry.record.trial, catalogue)]
    if not explainable:
        row, record = trained[0]
        subject = f"{row.method} has a {record.trial.head.name} head" if wanted.method else "these methods have heads"
        raise InputError(f"{subject} without prototypes, so there is nothing to show. Use `head: protopnet_plus`.")

    row, record = explainable[0]
    finished_tasks = len(record.steps)
    after_task = wanted.after_task
    if after_task is not None and after_task > finished_tasks:
        raise InputError(f"--step {after_task}: {row.method} has {finished_tasks} finished steps, counted from 1.")
    return model_after_task(folder, explainable[0], after_task, catalogue)


def may_have_prototypes(trial: Trial, catalogue: Catalogue) -> bool:
    # A head that is not installed passes here, so that the user is told to name its plug-in.
    if trial.head.name not in catalogue.heads:
        return True
    return PROTOTYPES in catalogue.heads[trial.head.name].provides
