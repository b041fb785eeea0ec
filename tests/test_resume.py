"""Interrupted runs and damaged files, inline."""

import errno
import os

import pytest
import torch
from fsspec.implementations.local import LocalFileOpener

from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.storage import Storage, SupersededError
from support.studies import TRIPWIRES, run_until

EVERY_EPOCH = {"every_seconds": 0}
TESNET_WITH_LAST_LAYER = {"use": "lwm", "head": "tesnet", "parts": {"last_layer": {}}}


def final_state(study):
    return torch.load(max(study.out.glob("checkpoints/trials/*/task-*.pt")), weights_only=True)["learner"]


def with_diary(study, **spec):
    method = {"use": "lwf", "parts": {"diary": {"folder": str(study.folder)}}}
    return study.write(methods=[method], plugins=[TRIPWIRES], checkpoints=EVERY_EPOCH, train={"epochs": 3}, **spec)


def diary(study):
    return (study.folder / "epochs").read_text().split()


@pytest.mark.parametrize("recipe", [*Catalogue.installed().recipes, TESNET_WITH_LAST_LAYER], ids=str)
def test_a_resumed_run_equals_an_uninterrupted_one_exactly(study, twin, monkeypatch, recipe):
    spec = {
        "methods": [recipe],
        "train": {"epochs": 4, "batch_size": 16},
        "backbone": {"frozen": ["conv1", "bn1", "layer1"]},
    }
    twin.write(**spec).run()
    study.write(**spec, checkpoints=EVERY_EPOCH)
    # At the end of the prototypes' warm-up, inside a phase, and between tasks. Some train the first task only.
    is_frozen = any(part.name == "no_training" for part in study.trials()[0].parts)
    for task, epoch in [(1, 2), (2, 0)] if is_frozen else [(1, 1), (2, 2), (3, 0)]:
        run_until(study, monkeypatch, task, epoch)
    study.run()
    assert study.numbers() == twin.numbers()
    torch.testing.assert_close(final_state(study), final_state(twin), rtol=0, atol=0)


def test_no_epoch_is_repeated_and_the_files_say_that_the_study_is_incomplete(study, monkeypatch):
    run_until(with_diary(study), monkeypatch, 2, 2)
    assert study.table().empty
    for page in ("index.html", "leaderboard.md", "leaderboard.tex"):
        assert "Incomplete: 1 of 1 trials" in (study.out / "leaderboard" / page).read_text()
    study.run()
    assert diary(study) == [f"{task}.{epoch}" for task in (1, 2, 3) for epoch in (1, 2, 3)]
    assert "Incomplete" not in (study.out / "leaderboard" / "index.html").read_text()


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
def test_a_damaged_checkpoint_falls_back_to_the_one_before(study, twin, monkeypatch, pattern, damage, repeated):
    with_diary(twin).run()
    run_until(with_diary(study), monkeypatch, 3, 1)
    done = len(diary(study))
    for file in (study.out / "checkpoints").glob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    study.run()
    assert diary(study)[done] == repeated
    assert study.numbers() == twin.numbers()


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
def test_a_full_disk_loses_nothing_finished(study, twin, monkeypatch, owner, writer):
    with_diary(twin).run()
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
    study.run()
    assert study.numbers() == twin.numbers() and len(diary(study)) <= 10


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_superseded_run_can_neither_write_nor_delete(tmp_path, scheme):
    old = Storage.take_over(f"{scheme}{tmp_path}")
    with old.writing("trials/kept") as file:
        file.write(b"old")
    with pytest.raises(SupersededError), old.writing("trials/kept") as file:
        file.write(b"late")
        new = Storage.take_over(f"{scheme}{tmp_path}")
    with pytest.raises(SupersededError):
        old.delete("trials/kept")
    old.release()
    assert new.read("trials/kept") == b"old" and new.is_held()


def test_checkpoints_can_live_at_a_uri(study, twin, monkeypatch):
    with_diary(twin).run()
    with_diary(study)
    study.spec.write_text(
        study.spec.read_text().replace("every_seconds: 0", "every_seconds: 0\n  storage: memory://b/c")
    )
    run_until(study, monkeypatch, 2, 2)
    study.run()
    assert study.numbers() == twin.numbers() and len(diary(study)) == 9
    assert not list(study.out.rglob("*.pt"))
