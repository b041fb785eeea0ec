"""Interrupted runs and damaged files, inline."""

import errno
import os

import pytest
import torch
from fsspec.implementations.local import LocalFileOpener

from cil_bench.store import checkpoints
from support.recipes import entries
from support.studies import TRIPWIRES, Study, run_until

EVERY_EPOCH = {"every_seconds": 0}
TESNET_WITH_LAST_LAYER = {"use": "lwm", "head": "tesnet", "parts": {"last_layer": {}}}


def final_state(study):
    last = max(study.out.glob("checkpoints/trials/*/task-*.pt"), key=lambda file: file.name)
    return torch.load(last, weights_only=True)["learner"]


THAT_TRAIN = [method for method in entries() if method["use"] != "clip"]


def with_diary(study, **spec):
    method = {"use": "lwf", "parts": {"diary": {"folder": str(study.folder)}}}
    return study.write(methods=[method], plugins=[TRIPWIRES], checkpoints=EVERY_EPOCH, train={"epochs": 3}, **spec)


def diary(study):
    return (study.folder / "epochs").read_text().split()


@pytest.mark.parametrize("recipe", [*THAT_TRAIN, TESNET_WITH_LAST_LAYER], ids=lambda method: method["use"])
def test_a_run_that_is_resumed_and_given_another_task_equals_an_uninterrupted_one(study, twin, trained, recipe):
    spec = {
        "methods": [recipe],
        "train": {"epochs": 4, "batch_size": 16},
        "backbone": {"frozen": ["conv1", "bn1", "layer1"]},
    }
    twin.write(**spec).train()
    study.write(**spec, checkpoints=EVERY_EPOCH, scenario={"tasks": 2, "classes": 4})
    # At the end of the prototypes' warm-up, inside a phase, and between tasks. Some train the first task only.
    is_frozen = any(part.name == "no_training" for part in study.trials()[0].parts)
    for task, epoch in [(1, 2), (2, 0)] if is_frozen else [(1, 1), (2, 2)]:
        study.train(until=(task, epoch))
    study.train()
    trained.clear()
    study.write(**spec).train()
    (record,) = twin.records().values()
    assert study.numbers() == twin.numbers() and len(trained) == len(record.steps[-1].losses)
    torch.testing.assert_close(final_state(study), final_state(twin), rtol=0, atol=0, equal_nan=True)


def test_no_epoch_is_repeated_and_the_files_say_that_the_study_is_incomplete(study, monkeypatch):
    run_until(with_diary(study), monkeypatch, 2, 2)
    assert study.table().empty
    for page in ("index.html", "leaderboard.md", "leaderboard.tex"):
        assert "Incomplete: 1 of 1 trials" in (study.out / "leaderboard" / page).read_text()
    study.run()
    assert diary(study) == [f"{task}.{epoch}" for task in (1, 2, 3) for epoch in (1, 2, 3)]
    assert "Incomplete" not in (study.out / "leaderboard" / "index.html").read_text()


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory, pictures):
    return with_diary(Study(tmp_path_factory.mktemp("uninterrupted"), pictures)).train().numbers()


def truncate(data):
    return data[: len(data) // 2]


def flip_bits(data):
    return data[:100_000] + bytes(byte ^ 1 for byte in data[100_000:101_000]) + data[101_000:]


@pytest.mark.parametrize(
    ("pattern", "damage", "repeated"),
    [
        ("trials/*/unfinished.pt", truncate, "3.1"),
        ("trials/*/unfinished.pt", flip_bits, "3.1"),
        ("trials/*/task-0002.pt", truncate, "2.1"),
        ("trials/*/*.pt", truncate, "2.1"),
        ("*/**/*.pt", lambda _: b"", "1.1"),
    ],
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(study, uninterrupted, pattern, damage, repeated):
    with_diary(study).train(until=(3, 1))
    done = len(diary(study))
    for file in (study.out / "checkpoints").glob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    study.train()
    assert diary(study)[done] == repeated
    assert study.numbers() == uninterrupted


def test_a_damaged_record_is_restored_without_training(study):
    with_diary(study).run()
    numbers = study.numbers()
    (record,) = (study.out / "trials").iterdir()
    record.write_bytes(truncate(record.read_bytes()))
    study.run()
    assert study.numbers() == numbers and len(diary(study)) == 9


@pytest.mark.parametrize(
    ("owner", "writer"), [(LocalFileOpener, "write"), (os, "fsync")], ids=["checkpoints", "records"]
)
def test_a_full_disk_loses_nothing_finished(study, uninterrupted, monkeypatch, owner, writer):
    with_diary(study)
    original = getattr(owner, writer)

    def filling(*arguments):
        if (study.folder / "epochs").exists() and "2.3" in diary(study):
            raise OSError(errno.ENOSPC, "No space left on device")
        return original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, writer, filling)
        assert "No space left on device" in study.run(status=1)
    assert not list(study.out.rglob("*.partial"))
    study.train()
    assert study.numbers() == uninterrupted and len(diary(study)) <= 10


def test_checkpoints_can_live_at_a_uri(study, uninterrupted):
    with_diary(study)
    study.spec.write_text(
        study.spec.read_text().replace("every_seconds: 0", "every_seconds: 0\n  storage: memory://b/c")
    )
    study.train(until=(2, 2)).train()
    assert study.numbers() == uninterrupted and len(diary(study)) == 9
    assert not list(study.out.rglob("*.pt"))


def test_saving_a_task_reads_no_earlier_checkpoint_however_many_there_are(study, monkeypatch):
    loaded, deserialise = [], checkpoints.deserialise
    monkeypatch.setattr(checkpoints, "deserialise", lambda data: loaded.append(1) or deserialise(data))
    study.write(methods=["icicle_plus"], scenario={"tasks": 6}).train()
    files = sorted(study.out.glob("checkpoints/trials/*/task-*.pt"))
    assert len(files) == 6 and not loaded
    assert len(set(deserialise(files[-1].read_bytes())["weights_elsewhere"].values())) == 5
