"""An output folder in a bucket."""

import re
import shutil

import pandas as pd
import pytest

import cil_bench
from cil_bench.base.files import cache_folder
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.store import file_systems, remote_folder
from cil_bench.store.storage import Storage
from support.buckets import Buckets
from support.studies import INLINE, ROOT, cli, interrupting, wait_for

URI = "s3://lab/study"


@pytest.fixture(autouse=True)
def no_local_copy():
    shutil.rmtree(cache_folder() / "outputs", ignore_errors=True)


def move_to_another_machine():
    shutil.rmtree(cache_folder() / "outputs")


def run(study, status=0, out=URI):
    return cli("run", study.spec, "--out", out, *INLINE, status=status)


def test_a_study_goes_on_from_another_machine_and_downloads_as_an_ordinary_folder(
    study, twin, bucket, monkeypatch, trained, pictures
):
    for one in (study, twin):
        one.write(methods=["icicle_plus"], checkpoints={"every_seconds": 0})
    with monkeypatch.context() as patch:
        patch.setattr(Coordinator, "report", interrupting(Coordinator.report, 2, 1))
        run(study, status=130)
    move_to_another_machine()
    assert f"{URI}/leaderboard/index.html" in run(study)
    assert trained == [1, 1, 2, 2, 3, 3]
    move_to_another_machine()
    assert cil_bench.load(URI).is_complete
    cli("explain", URI, next(pictures.glob("test/a/*")), "--out", study.folder / "why.png")
    bucket.get("/lab/study/", str(study.out), recursive=True)
    twin.run()
    assert study.numbers() == twin.numbers()
    assert (study.out / "leaderboard" / "index.html").exists() and (study.out / "checkpoints").is_dir()


def test_results_arrive_during_the_run_and_through_an_outage(study, bucket, monkeypatch):
    monkeypatch.setattr(remote_folder, "SEND_EVERY_SECONDS", 0.01)
    report = Coordinator.report

    def reporting(coordinator, job, event):
        report(coordinator, job, event)
        if event.results and len(event.results) == 1:
            Buckets.refusals = 10
            wait_for(lambda: f"/lab/study/trials/{job.trial.key}.json" in Buckets.store, seconds=30)

    monkeypatch.setattr(Coordinator, "report", reporting)
    assert run(study).count("will catch up") == 1
    move_to_another_machine()
    assert cil_bench.load(URI).is_complete


def test_what_a_lasting_outage_held_back_is_sent_by_the_next_run(study, bucket, monkeypatch, trained):
    close = Coordinator.close

    def closing(*arguments):
        close(*arguments)
        Buckets.refusals = 10**9

    with monkeypatch.context() as patch:
        patch.setattr(remote_folder, "SEND_EVERY_SECONDS", 1000)
        patch.setattr(file_systems, "PATIENCE_SECONDS", 0)
        patch.setattr(Coordinator, "close", closing)
        assert "Finished work is kept" in run(study, status=1)
    Buckets.refusals, epochs = 0, len(trained)
    assert not bucket.exists("/lab/study/results.csv")
    run(study)
    with bucket.open("/lab/study/results.csv") as table:
        assert pd.read_csv(table).status.tolist() == ["finished"] and len(trained) == epochs


def test_a_folder_that_was_deleted_from_the_bucket_starts_afresh(study, bucket, trained):
    run(study)
    Buckets.store.clear()
    run(study)
    assert trained == [1, 1, 2, 2, 3, 3] * 2


def test_a_run_that_another_machine_has_taken_over_sends_nothing_more(study, bucket, monkeypatch):
    monkeypatch.setattr(remote_folder, "SEND_EVERY_SECONDS", 1000)
    close = Coordinator.close
    monkeypatch.setattr(Coordinator, "close", lambda *given: (close(*given), Storage.take_over(f"{URI}/checkpoints")))
    assert "a newer run has taken over" in run(study, status=1)
    assert not bucket.exists("/lab/study/results.csv")


def test_other_peoples_files_are_neither_fetched_nor_overwritten(study, bucket):
    bucket.pipe_file("/lab/study/holiday.mp4", b"large")
    bucket.pipe_file("/lab/study/results.csv", b"theirs")
    assert f"{URI} has a results.csv that cil-bench did not write" in run(study, status=2)
    assert bucket.cat_file("/lab/study/results.csv") == b"theirs" and not list(cache_folder().glob("outputs/*/*.mp4"))


@pytest.mark.parametrize(("out", "cause"), [("s3://lba/study", "bucket does not exist"), ("s4://lab/study", "s4")])
def test_a_mistyped_uri_is_refused(study, bucket, trained, out, cause):
    assert cause in run(study, status=2, out=out)
    assert Buckets.buckets == {"lab"} and trained == []


def test_the_bucket_gets_every_file_that_the_manual_lists_but_mlflows():
    table = (ROOT / "docs" / "results.md").read_text().split("\n\n")[2]
    names = {name.rstrip("/") for line in table.splitlines() for name in re.findall("`(.+?)`", line.split("|")[1])}
    left_out = {name for name in names if not remote_folder._is_exchanged(name)}
    assert len(names) > 15 and left_out == {"checkpoints", "mlflow.db", "mlflow-artifacts"}
