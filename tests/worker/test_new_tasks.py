"""Appending a task, or changing a later one, trains only what is new. `test_resume` appends one for every recipe."""

import shutil

import pytest

from cil_bench.store.folder import OutputFolder
from cil_methods.classification.options import CrossEntropyOptions
from support.studies import MEDDLERS, cli, write_images


def tasks(*names):
    """Each is a string of classes."""
    return {"scenario": {"order": list("".join(names)), "tasks": [len(task) for task in names]}}


def epochs_of(study, trained):
    trained.clear()
    study.train()
    return list(trained)


@pytest.mark.parametrize(
    ("after", "epochs"),
    [(("ab", "cd", "f"), [3, 3]), (("ab", "dc", "e"), [2, 2, 3, 3]), (("ab", "cd"), [])],
    ids=["another last task", "another second task", "one task fewer"],
)
@pytest.mark.parametrize("recipe", ["sdc", "icicle_plus"])
def test_a_changed_later_task_trains_from_there_on(study, twin, trained, recipe, after, epochs):
    spec = {"methods": [recipe], "checkpoints": {"share_first_task": False}}
    study.write(**spec, **tasks("ab", "cd", "e")).train()
    assert epochs_of(study.write(**spec, **tasks(*after)), trained) == epochs
    assert study.numbers() == twin.write(**spec, **tasks(*after)).train().numbers()


def test_an_edited_image_trains_its_task_and_the_later_ones(study, trained, tmp_path):
    root = write_images(tmp_path / "images")
    study.write(dataset={"root": str(root)}).train()
    shutil.copy(root / "train" / "e" / "0.png", root / "train" / "e" / "1.png")
    assert epochs_of(study, trained) == [3, 3]


def test_a_new_class_alone_is_appended_and_explain_sees_every_step(study, trained, pictures):
    methods = ["finetune", "icicle_plus"]
    study.write(methods=methods, **tasks("ab", "cd")).train()
    trained.clear()
    assert study.write(methods=methods, **tasks("ab", "cd", "e")).run().count("with 2 tasks from before") == 2
    assert trained == [3] * 4
    kept = study.out / "checkpoints" / "trials" / study.trials()[1].key
    assert {file.name for file in kept.iterdir()} == {
        f"{name}-000{step}.{kind}" for step in (1, 2, 3) for name, kind in (("task", "pt"), ("sources", "zip"))
    }
    cli("explain", study.out, pictures / "test" / "a" / "0.png", "--step", 1, "--out", study.folder / "why.png")


def test_nothing_is_taken_from_other_settings_from_older_code_or_from_a_damaged_file(study, trained, monkeypatch):
    spec, everything = {"checkpoints": {"share_first_task": False}}, [1, 1, 2, 2, 3, 3]
    study.write(**spec, **tasks("ab", "cd")).train()
    (second,) = study.out.glob("checkpoints/trials/*/task-0002.pt")
    assert epochs_of(study.write(**spec, train={"lr": 0.01}), trained) == everything
    with monkeypatch.context() as patch:
        patch.setattr(CrossEntropyOptions, "version", 99)
        assert epochs_of(study.write(**spec), trained) == everything
    second.write_bytes(b"")
    assert epochs_of(study.write(**spec), trained) == [2, 2, 3, 3]


def test_a_part_that_predicts_by_what_it_does_not_store_trains_again(study, twin):
    spec = {"methods": [{"use": "finetune", "parts": {"unstored": {}}}], "plugins": [MEDDLERS]}
    study.write(**spec, **tasks("ab", "cd")).train().write(**spec).train()
    assert study.numbers() == twin.write(**spec).train().numbers()


def test_a_search_goes_on_from_each_trials_last_task(study, twin, trained):
    spec = {"methods": [{"use": "lwf", "search": {"train.lr": [1e-9, 0.01]}}], "seeds": [0, 1], "train": {"epochs": 4}}
    before = OutputFolder(study.write(**spec, **tasks("ab", "cd")).train().out).manifest().candidates
    assert epochs_of(study.write(**spec), trained) == [3] * 4 * 3
    after, fresh = (OutputFolder(one.out).manifest().candidates for one in (study, twin.write(**spec).train()))
    assert [c.chosen for c in before] == [c.chosen for c in after], "The seeds go on only under the same winner."
    assert after == fresh and study.numbers() == twin.numbers()


def test_keeping_only_last_checkpoints_still_allows_appending(study, trained):
    study.write(**tasks("ab", "cd")).run("--keep", "last")
    assert [file.name for file in study.out.glob("checkpoints/trials/*/*")] == ["task-0002.pt"]
    assert epochs_of(study.write(), trained) == [3, 3]
