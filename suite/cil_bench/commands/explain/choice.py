"""Finds the trial and step to explain. It needs no torch, so a wrong choice is refused at once."""

from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.plugin import PROTOTYPES
from cil_bench.predicting.choice import Chosen, Wanted, chosen_step, matching_rows
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.store.remote_folder import open_folder


def choose(path: str | Path, wanted: Wanted, catalogue: Catalogue) -> Chosen:
    """By default the first method with prototypes, its first seed, and its latest step."""
    folder = open_folder(path)
    records = ((row, folder.record(row.key)) for row in matching_rows(folder, wanted))
    trained = [(row, record) for row, record in records if record and record.steps]
    if not trained:
        raise InputError(f"{wanted.method or 'No method'} has {'not ' * bool(wanted.method)}finished a task yet.")

    def may_explain(trial: Trial) -> bool:
        return trial.head.name not in catalogue.heads or PROTOTYPES in catalogue.heads[trial.head.name].provides

    row, record = next((pair for pair in trained if may_explain(pair[1].trial)), trained[0])
    if not may_explain(record.trial):
        subject = f"{row.method} has a {record.trial.head.name} head" if wanted.method else "these methods have heads"
        raise InputError(f"{subject} without prototypes, so there is nothing to show. Use `head: protopnet`.")
    step = wanted.step or len(record.steps)
    if step > len(record.steps):
        raise InputError(f"--step {step}: {row.method} has {len(record.steps)} finished steps, counted from 1.")
    return chosen_step(folder, row, record, step, catalogue)
