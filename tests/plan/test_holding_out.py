"""Validation images are held out only for what reads them."""

import pytest

from cil_bench.data.trial_stream import stream_of
from cil_bench.report.folder_rows import FolderRows
from cil_bench.report.row_details import row_details
from cil_bench.store.folder import OutputFolder
from cil_bench.training.learner import Learner
from support.studies import INLINE, cli

READER = """
from cil_bench.api import Part
from cil_bench.plugin import PartOptions, Plugin

def count(ctx):
    return len(ctx.validation)

class ReaderOptions(PartOptions):
    name = "reader"
    implementation = "Reader"

class Reader(Part):
    def end_task(self, ctx):
        ctx.notes.append(f"saw {{{}}}")

plugin = Plugin(parts=[ReaderOptions])
"""


@pytest.mark.parametrize(
    ("values", "share"),
    [
        ({}, 0),
        ({"train": {"patience": 2}}, 0.25),
        ({"train": {"first_task": {"schedule": "plateau"}}}, 0.25),
        ({"methods": ["icicle"]}, 0.25),
        ({"dataset": {"hold_out": True}}, 0.25),
        ({"dataset": {"hold_out": False}, "methods": ["icicle"]}, 0),
        ({"search": {"trials": 2}}, 0),
        ({"search": {"trials": 2}, "methods": ["icicle"]}, 0.25),
        ({"search": {"trials": 2, "refit": False}}, 0.25),
        ({"search": {"trials": 2, "refit": True}, "methods": ["icicle"]}, 0),
    ],
)
def test_a_ranked_trial_holds_out_what_it_reads(study, values, share):
    assert study.write(**{"dataset": {"hold_out": "auto"}} | values).trials()[0].validation == share


def test_a_searchs_winner_is_the_trial_that_its_values_give_without_a_search(study, twin, monkeypatch):
    sizes, open_task = [], Learner.open_task
    monkeypatch.setattr(Learner, "open_task", lambda *given: sizes.append(len(given[2])) or open_task(*given))
    auto = {"dataset": {"hold_out": "auto"}, "scenario": {"tasks": 1}}
    study.write(methods=[{"use": "finetune", "search": {"train.lr": [0.002]}}], **auto).run()
    assert sizes == [6 * 6, 6 * 8]
    assert study.table().key[0] == twin.write(train={"lr": 0.002}, **auto).trials()[0].key
    assert "1/1 trials done" in cli("run", study.out / "tuned.yaml", "--out", study.out, *INLINE)


@pytest.mark.parametrize("full_first_task", [False, True])
def test_all_methods_train_on_the_same_shots(study, full_first_task):
    dataset = {"hold_out": "auto", "shots": 3, "full_first_task": full_first_task}
    plain, validating = study.write(dataset=dataset, methods=["finetune", "icicle"]).trials()
    assert (plain.validation, validating.validation) == (0, 0.25)
    first, second = (stream_of(trial).images(1, "train") for trial in (plain, validating))
    assert len(first) == 2 * 3 and first.pixels(first.labels.argsort(stable=True)).equal(
        second.pixels(second.labels.argsort(stable=True))
    )
    assert len(stream_of(plain).images(0, "train")) == 2 * (8 if full_first_task else 3)


def test_a_plugin_that_reads_validation_images_gets_them_or_is_told_how(study):
    values = {"dataset": {"hold_out": "auto"}, "methods": [{"use": "finetune", "parts": {"reader": {}}}]}
    (study.folder / "plain_reader.py").write_text(READER.format("len(ctx.validation)"))
    (record,) = study.write(plugins=["plain_reader.py"], **values).train().records().values()
    assert record.steps[0].notes == ["saw 4"]
    (study.folder / "hidden_reader.py").write_text(READER.format("count(ctx)"))
    (record,) = study.write(plugins=["hidden_reader.py"], **values).train(may_fail=True).records().values()
    assert "declares `validates = True`" in record.failure.cause


def test_the_pages_spec_draws_the_same_shots(study, twin):
    study.write(dataset={"hold_out": "auto", "shots": 3}, train={"epochs": 1}).run()
    folder = OutputFolder(study.out)
    (details,) = row_details([FolderRows(folder, folder.manifest(), folder.manifest().rows)]).values()
    twin.spec.write_text(details.reruns[0].spec)
    assert twin.trials()[0].key == study.table().key[0]
