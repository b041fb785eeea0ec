"""MLflow: the folder's own store, a real server on loopback, and the UI."""

import json
import shutil
import sqlite3
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from wsgiref.simple_server import make_server

import pytest
import yaml

from cil_bench.tracking.export import link_to
from cil_bench.worker.code_version import code_version
from support.recipes import ICICLE_ON_PROTOPNET
from support.studies import TRIPWIRES, cli, free_port, wait_for


def tracked(study, *arguments, status=0):
    return cli("run", study.spec, "--out", study.out, "--executor", "inline", *arguments, status=status)


def of_kind(runs, kind):
    return sorted((run for run in runs if run.data.tags["kind"] == kind), key=lambda run: run.info.status)


@contextmanager
def server(folder, port, sign_in=None):
    """MLflow's own web application in a thread. Its store outlives it. With a `sign_in`, it keeps the artifacts too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("_MLFLOW_SERVER_FILE_STORE", f"sqlite:///{folder}/mlflow.db")
        patch.setenv("_MLFLOW_SERVER_ARTIFACT_ROOT", str(folder / "artifacts"))
        if sign_in:
            patch.setenv("_MLFLOW_SERVER_SERVE_ARTIFACTS", "true")
            patch.setenv("_MLFLOW_SERVER_ARTIFACT_DESTINATION", str(folder / "artifacts"))
            patch.setenv("_MLFLOW_SERVER_ARTIFACT_ROOT", "mlflow-artifacts:/")
        from mlflow.server import app, handlers

        patch.setattr(handlers, "_tracking_store", None)

        def guarded(environment, respond):
            if sign_in and environment.get("HTTP_AUTHORIZATION") != f"Basic {b64encode(sign_in.encode()).decode()}":
                respond("401 Unauthorized", [])
                return [b"Sign in."]
            return app(environment, respond)

        with make_server("127.0.0.1", port, guarded) as running:
            threading.Thread(target=running.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                running.shutdown()


@pytest.fixture
def study(study, empty_store):
    (study.out / "trials").mkdir(parents=True)
    shutil.copy(empty_store, study.out)
    return study


def test_each_trial_has_one_run_with_its_parameters_metrics_spec_and_code_version(study):
    study.out = study.folder / "100% [odd] name?"
    crash = {"use": "lwf", "label": "it's `broken`", "parts": {"fault": {}}}
    study.write(methods=[ICICLE_ON_PROTOPNET, crash], figures=True, plugins=[TRIPWIRES])
    for _ in range(2):
        tracked(study, status=1)
    client, runs = study.runs()
    (whole_study,), (failed, finished) = of_kind(runs, "study"), of_kind(runs, "trial")
    gallery = [file.path for file in client.list_artifacts(whole_study.info.run_id, "gallery")]
    assert gallery == ["gallery/setting-1-class-1.png", "gallery/setting-1-class-2.png"]
    assert (study.out / "mlflow.db").exists() and finished.info.status == "FINISHED"
    assert (failed.info.status, failed.data.tags["error"]) == ("FAILED", "ValueError: tripped on purpose")
    params, row = finished.data.params, study.table().iloc[0]
    assert (params["method"], params["train.epochs"], params["protopnet.depth"]) == ("icicle_plus", "2", "8")
    assert finished.data.tags["code_version"] == code_version()
    for metric in ("final_acc", "forgetting", "iou", "iou_chance", "final_acc/uncompensated", "stored_bytes"):
        assert finished.data.metrics[metric] == pytest.approx(row[metric])
    by_step = study.table("accuracy").groupby("step").acc.mean()
    history = client.get_metric_history(finished.info.run_id, "acc")
    assert sorted((point.step, point.value) for point in history) == [(k, pytest.approx(v)) for k, v in by_step.items()]
    assert len(client.get_metric_history(finished.info.run_id, "loss/cluster")) == 6
    spec = study.out / "mlflow-artifacts" / finished.info.run_id / "artifacts" / "resolved-spec.yaml"
    assert yaml.safe_load(spec.read_text())["train"]["epochs"] == 2


def test_search_trials_are_nested_and_replaced_results_are_marked(study):
    study.write(methods=[{"use": "lwf", "search": {"logit_distillation.weight": [1, 2]}}])
    tracked(study)
    tracked(study)
    by_name = {run.info.run_name: run for run in study.runs()[1]}
    assert len(by_name) == len(study.runs()[1]) == 6
    parent = by_name["lwf, search"]
    for row in study.table("search").itertuples():
        run = by_name[f"lwf, search trial {row.trial}"].data
        assert (run.tags["mlflow.parentRunId"], run.tags["chosen"]) == (parent.info.run_id, str(row.chosen).lower())
        assert (
            run.metrics["validation/final_acc"] == pytest.approx(row.validation_score)
            and "final_acc" not in run.metrics
        )
    assert parent.info.status == "FINISHED"
    tracked(study, "--set", "search.trials=0", "--set", "train.epochs=1")
    current = {
        run.data.params["train.epochs"]: run.data.tags["current"]
        for run in study.runs()[1]
        if "current" in run.data.tags
    }
    assert current == {"1": "true", "2": "false"}


def test_a_server_that_goes_away_and_returns_gets_every_run_once(study, tmp_path):
    (study.out / "mlflow.db").rename(tmp_path / "mlflow.db")
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    hold = study.folder / "hold"
    hold.touch()
    diary = {"use": "lwf", "parts": {"diary": {"folder": str(study.folder)}}}
    study.write(methods=[diary, "finetune"], plugins=[TRIPWIRES])
    assert "--tracking-uri" in tracked(study, "--tracking-uri", uri, status=2)

    def started_runs():
        with suppress(AttributeError):
            return [run for run in study.runs(uri)[1] if run.data.metrics]

    def until_it_has_runs():
        try:
            wait_for(lambda: list(study.folder.glob("waiting-*")))
            wait_for(started_runs)
        finally:
            first_server.close()
            hold.unlink()

    with ExitStack() as first_server, ThreadPoolExecutor() as pool:
        first_server.enter_context(server(tmp_path, port))
        stopping = pool.submit(until_it_has_runs)
        assert "MLflow lacks some results" in tracked(study, "--tracking-uri", uri)
        stopping.result()
    assert study.table().status.tolist() == ["finished"] * 2

    with server(tmp_path, port):
        tracked(study, "--tracking-uri", uri)
        client, runs = study.runs(uri)
        assert len(runs) == 5
        runs = of_kind(runs, "trial")
        assert [run.info.status for run in runs] == ["FINISHED"] * 2
        for run in runs:
            assert sorted(point.step for point in client.get_metric_history(run.info.run_id, "acc")) == [1, 2, 3]
            assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["resolved-spec.yaml"]
    assert not (study.out / "mlflow.db").exists()


def test_a_write_whose_answer_is_lost_is_not_duplicated_and_the_run_catches_up(study, monkeypatch):
    from mlflow import MlflowClient

    from cil_bench.tracking import tracker

    create_run, lost = MlflowClient.create_run, []

    def losing_the_first_answer(*arguments):
        run = create_run(*arguments)
        if not lost:
            lost.append(run)
            raise ConnectionError("connection reset")
        return run

    monkeypatch.setattr(MlflowClient, "create_run", losing_the_first_answer)
    monkeypatch.setattr(tracker, "_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(tracker, "_GATHER_SECONDS", 0.01)
    assert "will catch up" in tracked(study)
    trials = of_kind(study.runs()[1], "trial")
    assert [(run.info.run_id, run.info.status) for run in trials] == [(lost[0].info.run_id, "FINISHED")]


def test_summaries_hold_the_means_and_their_seeds_as_the_study_grows(study):
    study.write(methods=["finetune", {"use": "ncm", "label": 'it\'s "100%" `mine`'}], seeds=[0, 1])
    tracked(study)
    tracked(study, "--set", "seeds=[1, 2, 3]")
    client, runs = study.runs()
    summaries, table = of_kind(runs, "summary"), study.table()
    assert len(summaries) == 2
    for summary in summaries:
        scores = table.final_acc[table.method == summary.info.run_name]
        assert summary.data.metrics["final_acc"] == pytest.approx(scores.mean())
        assert summary.data.metrics["final_acc_ci95"] == pytest.approx(4.3027 * scores.sem(), rel=1e-4)
        assert sorted(point.step for point in client.get_metric_history(summary.info.run_id, "acc")) == [1, 2, 3]
        nested = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == summary.info.run_id]
        assert sorted(run.data.params["seed"] for run in nested) == ["1", "2", "3"]
    assert sum("mlflow.parentRunId" in run.data.tags for run in runs) == 6
    artifacts = study.out / "mlflow-artifacts" / of_kind(runs, "study")[0].info.run_id / "artifacts"
    assert [line[1] for line in json.loads((artifacts / "leaderboard.json").read_text())["data"]] == [
        run.info.run_name for run in sorted(summaries, key=lambda run: -run.info.start_time)
    ]
    assert (artifacts / "index.html").read_bytes() == (study.out / "leaderboard" / "index.html").read_bytes()


def test_export_replays_a_folder_without_its_spec_and_only_once(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study.write(methods=[{"use": "lwf", "search": {"logit_distillation.weight": [1, 2]}}]).run()
    study.spec.unlink()
    uri = f"sqlite:///{(study.out / 'mlflow.db').rename(tmp_path / 'other.db')}"
    for _ in range(2):
        cli("export", study.out, "--tracking-uri", uri)
    runs = study.runs(uri)[1]
    kinds = ["search", "search trial", "search trial", "study", "summary", "trial"]
    assert sorted(run.data.tags["kind"] for run in runs) == kinds
    assert of_kind(runs, "summary")[0].data.metrics["final_acc"] == pytest.approx(study.table().final_acc[0])


def test_export_signs_in_sends_the_files_through_the_server_and_prints_a_link(study, tmp_path, monkeypatch):
    (study.out / "mlflow.db").rename(tmp_path / "mlflow.db")
    study.write().run()
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    with server(tmp_path, port, sign_in="team:secret"):
        assert "401" in cli("export", study.out, "--tracking-uri", uri, status=2)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "team")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "secret")
        output = cli("export", study.out, "--tracking-uri", uri)
    assert f"{uri}/#/experiments/1/runs?" in output and "viewStateShareKey=ranking" in output
    assert {"index.html", "resolved-spec.yaml"} <= {file.name for file in (tmp_path / "artifacts").rglob("*")}
    assert "secret" not in link_to("https://team:secret@host/mlflow/", "1")


def test_a_deleted_experiment_stays_deleted_with_its_runs(study):
    tracked(study)
    client, runs = study.runs()
    client.delete_experiment(runs[0].info.experiment_id)
    output = tracked(study)
    assert output.count("'tiny' is deleted, and stays so") == 1
    assert {client.get_run(run.info.run_id).info.lifecycle_stage for run in runs} == {"deleted"}
    assert len(client.search_runs([client.get_experiment_by_name("tiny (2)").experiment_id])) == len(runs)


def test_an_artifact_root_that_cannot_be_written_costs_one_warning_and_the_files_follow_later(study, tmp_path):
    from mlflow import MlflowClient

    database = (study.out / "mlflow.db").rename(tmp_path / "team.db")
    uri, obstacle = f"sqlite:///{database}", tmp_path / "artifacts"
    obstacle.touch()
    MlflowClient(uri).create_experiment("tiny", str(obstacle / "root"))
    command = ["run", study.write(seeds=[0, 1]).spec, "--out", study.out, "--executor", "inline", "--tracking-uri", uri]
    output = cli(*command)
    assert output.count("MLflow") == 1 and "artifact root" in output
    client, runs = study.runs(uri)
    assert len(runs) == 4 and {run.info.status for run in runs} == {"FINISHED"}
    obstacle.unlink()
    assert "MLflow" not in cli(*command)
    trials = [run for run in runs if run.data.tags["kind"] == "trial"]
    assert len(trials) == 2 and all(client.list_artifacts(run.info.run_id) for run in trials)


def test_an_interruption_while_the_store_is_created_leaves_none_half_made(tmp_path, monkeypatch):
    from cil_bench.tracking import mlflow_store

    def interrupted(uri):
        sqlite3.connect(uri.removeprefix("sqlite:///")).execute("CREATE TABLE secrets (id)").connection.close()
        raise KeyboardInterrupt

    monkeypatch.setattr(mlflow_store, "MlflowClient", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mlflow_store.MlflowStore(None, tmp_path, "tiny", "id")
    assert not (tmp_path / "mlflow.db").exists()
