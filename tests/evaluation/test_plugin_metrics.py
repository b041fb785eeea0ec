"""Metrics as plug-ins, of which `calibration_error` is one."""

import shutil
import uuid

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

import cil_bench
from cil_bench.report.csv_tables import RESULT_COLUMNS
from cil_bench.spec.metrics import check_metric_name
from cil_methods.metrics import calibration_error
from support.boards import board, seeds_of
from support.studies import RESEARCHER, cli

SMALL = {"scenario": {"classes": 4, "tasks": 2}, "train": {"epochs": 1}}
PLUGIN = """
from cil_bench.plugin import Metric, Plugin
{imports}

def measure(scores, labels, tasks):
    'The mean score of the true class.'
    {body}


plugin = Plugin(metrics=[Metric({name!r}, measure, title="True score", lower_is_better=True)])
"""
TRUE_SCORE = "return scores.gather(1, labels[:, None]).mean()"


@pytest.fixture
def metric(study):
    """Writes a metric's file, under a name that no other test has imported."""
    file = study.folder / f"metric_{uuid.uuid4().hex}.py"

    def write(body=TRUE_SCORE, name="true_score", imports=""):
        file.write_text(PLUGIN.format(body=body, name=name, imports=imports))
        return str(file)

    return write


def scores_and_labels(study, pictures, method, after_task):
    model = cil_bench.load_model(study.out, method, after_task=after_task)
    files = [file for name in model.classes for file in sorted((pictures / "test" / name).iterdir())]
    return model.scores(files), np.array([model.classes.index(file.parent.name) for file in files])


def error_by_bins(scores, labels):
    probabilities = softmax(scores.astype(float), axis=1)
    confidence = probabilities.max(1)
    error = 0
    for bin in range(15):
        members = (bin / 15 < confidence) & (confidence <= (bin + 1) / 15)
        if members.any():
            error += members.mean() * abs(
                (probabilities.argmax(1) == labels)[members].mean() - confidence[members].mean()
            )
    return error


@pytest.mark.parametrize("scale", [0.1, 3, 1000])
def test_the_calibration_error_is_the_papers(scale):
    scores = scale * torch.randn(500, 7)
    labels = torch.where(torch.rand(500) < 0.6, scores.argmax(1), torch.randint(7, (500,)))
    assert calibration_error(scores, labels, []) == pytest.approx(error_by_bins(scores.numpy(), labels.numpy()))


def test_an_added_or_edited_metric_trains_nothing_and_is_ranked_plotted_and_exported(
    study, metric, pictures, trained, empty_store
):
    spec = SMALL | {"methods": ["finetune", "ncm"]}
    study.write(**spec).run()
    numbers = study.numbers()
    trained.clear()
    study.write(**spec, plugins=[metric("return 100 + len(tasks)")]).run_with_mlflow(empty_store)
    assert study.table().true_score.tolist() == [102, 102]
    study.write(**spec, plugins=[metric()]).run_with_mlflow(empty_store)
    assert not trained and study.numbers() == numbers

    by_task = study.table("metrics").set_index(["name", "method", "step"]).value
    for method in ("finetune", "ncm"):
        for after_task in (1, 2):
            scores, labels = scores_and_labels(study, pictures, method, after_task)
            expected = scores[np.arange(len(labels)), labels].mean()
            assert by_task["true_score", method, after_task] == pytest.approx(expected, abs=1e-5)
    results = study.table().set_index("method")
    assert results.true_score.tolist() == by_task["true_score"][:, 2].tolist()
    expected = error_by_bins(*scores_and_labels(study, pictures, "finetune", 2))
    assert results.calibration_error["finetune"] == pytest.approx(expected, abs=1e-5)
    # The scores of ncm are cosines, whose softmax is no probability.
    assert pd.isna(results.calibration_error["ncm"])

    for run in study.runs()[1]:
        if run.data.tags["kind"] in ("trial", "summary"):
            assert run.data.metrics["true_score"] == pytest.approx(results.true_score[run.data.tags["method"]])
    assert "True score" in cli("leaderboard", study.out, "--rank-by", "true_score")
    assert study.table("leaderboard/leaderboard").method.tolist() == results.true_score.sort_values().index.tolist()
    assert "True score: The mean score of the true class." in (study.out / "leaderboard" / "table.md").read_text()
    assert "True score" in (study.out / "leaderboard" / "plots" / "table-1-metric-true_score.svg").read_text()


def test_a_metric_cannot_change_a_result_and_one_that_fails_loses_no_training(study, twin, metric, trained):
    twin.write(**SMALL).train()
    output = study.write(**SMALL, plugins=[metric("scores.zero_(); labels.zero_(); return 1 / 0")]).run()
    assert output.count("return 1 / 0") == 1 and "the metric true_score failed after task 1: ZeroDivision" in output
    assert study.numbers() == twin.numbers()
    row = study.table().iloc[0]
    assert row.status == "finished" and pd.isna(row.true_score) and "The metric true_score failed" in row.notes
    assert row.calibration_error == pytest.approx(
        twin.records()["finetune", 0].steps[-1].metrics["calibration_error"].value
    )


def test_without_checkpoints_a_stale_value_is_withheld_and_folders_do_not_merge(study, twin, metric, trained):
    study.write(**SMALL, plugins=[metric("return 1")]).run()
    shutil.copytree(study.out, twin.out)
    shutil.rmtree(study.out / "checkpoints")
    trained.clear()
    metric("return 2")
    assert "true_score stays empty for 1 trial" in study.run()
    assert not trained and study.table().true_score.isna().all()
    merging = cli("leaderboard", study.out, twin.out, "--out", study.folder / "both", status=2)
    assert "different versions of the metric true_score" in merging


def test_a_checkpoint_of_another_model_is_not_measured(study, metric):
    study.write(**SMALL, methods=["finetune"]).run()
    record = study.records()["finetune", 0]
    file = study.out / "trials" / f"{record.trial.key}.json"
    counts = str(record.steps[-1].tasks[0].correct).replace(" ", "")
    file.write_text(file.read_text().replace(f'"correct":{counts}', '"correct":[3,3]'))
    assert "no longer predicts as the trial did" in study.write(**SMALL, plugins=[metric()]).run()
    assert study.table().true_score.isna().all()


def test_a_metric_must_stand_apart_from_the_code_that_trains(study, metric):
    study.write(plugins=[RESEARCHER, metric(imports="import researcher")])
    assert "sees test labels, so it must be in a file of its own" in cli("validate", study.spec, status=2)


@pytest.mark.parametrize(("name", "message"), [("ECE", "small letters"), ("calibration_error", "already a metric")])
def test_a_name_that_cannot_be_a_column_is_refused(study, metric, name, message):
    assert message in cli("validate", study.write(plugins=[metric(name=name)]).spec, status=2)


def test_no_column_of_the_tables_can_be_a_metrics_name():
    for column in {*RESULT_COLUMNS, *board(*seeds_of("a", [0.1, 0.2])).ranking} - {"calibration_error"}:
        with pytest.raises(cil_bench.InputError, match="their own use"):
            check_metric_name(column)
