"""A search's winner and the ranked run of its seed are one training."""

import pytest

from cil_bench.store.folder import OutputFolder
from cil_bench.store.storage import Storage
from cil_bench.training.loop import TaskTraining
from support.studies import MEDDLERS

RATES = {"train.lr": [1e-3, 1e-2]}


def chosen_rate(study):
    return next(c.params["train.lr"] for c in OutputFolder(study.out).manifest().candidates if c.chosen)


def stored_files(study):
    (record,) = study.records().values()
    return {file.name for file in study.out.glob(f"checkpoints/trials/{record.trial.key}/*")}


@pytest.mark.parametrize("recipe", ["icicle_plus", "sdc", "icarl", "gdumb"])
def test_the_winner_trains_once_and_gives_the_numbers_of_a_run_without_a_search(study, twin, trained, recipe):
    study.write(methods=[{"use": recipe, "search": RATES}]).train()
    searched = len(trained)
    twin.write(methods=[{"use": recipe, "train": {"lr": chosen_rate(study)}}]).train()
    assert searched == 2 * (len(trained) - searched)
    assert study.numbers() == twin.numbers() and stored_files(study) == stored_files(twin)
    (adopted,), (own,) = study.records().values(), twin.records().values()
    assert [(s.stored_bytes, s.parameters) for s in adopted.steps] == [
        (s.stored_bytes, s.parameters) for s in own.steps
    ]


def test_no_test_image_is_opened_before_the_choice(study, monkeypatch):
    events, local_copy, epoch = [], Storage.local_copy, TaskTraining._train_epoch
    monkeypatch.setattr(Storage, "local_copy", lambda self, entry: events.append(entry) or local_copy(self, entry))
    monkeypatch.setattr(TaskTraining, "_train_epoch", lambda *arguments: events.append("epoch") or epoch(*arguments))
    study.write(methods=[{"use": "sdc", "search": RATES}]).train()
    tests = {entry.test for task in study.trials()[0].tasks for entry in task}
    first = next(position for position, event in enumerate(events) if event in tests)
    assert events[:first].count("epoch") == events.count("epoch") == 12


def test_losers_keep_only_their_last_checkpoint_as_soon_as_they_have_lost(study, monkeypatch):
    held, epoch = [], TaskTraining._train_epoch

    def counting(*arguments):
        held.append(len(list(study.out.glob("checkpoints/trials/*/task-0001.pt"))))
        return epoch(*arguments)

    monkeypatch.setattr(TaskTraining, "_train_epoch", counting)
    study.write(search={"trials": 4}).train()
    assert max(held) == 2


def test_a_part_that_predicts_by_what_it_does_not_store_trains_again(study, twin):
    method = {"use": "finetune", "parts": {"unstored": {}}}
    study.write(methods=[method | {"search": {"train.lr": [0.01]}}], plugins=[MEDDLERS]).train()
    twin.write(methods=[method], plugins=[MEDDLERS], train={"lr": 0.01}).train()
    assert study.numbers() == twin.numbers()
