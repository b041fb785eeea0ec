import io

from rich.console import Console

from cil_bench.schedule import progress
from cil_bench.worker.jobs import Event, Job


def test_a_pass_of_features_shows_its_time_left_from_its_own_rate(study, monkeypatch):
    job, log, now = Job(trial=study.trials()[0], tasks=3), io.StringIO(), 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    shown = progress.Progress(Console(file=log), shares_first_tasks=True)
    shown.start(job, "ncm")
    shown.update(job, Event(features_done=1000, features_due=9000))
    now = 100
    shown.update(job, Event(features_done=1200, features_due=9000))
    assert [line.partition("ncm: ")[2] for line in log.getvalue().splitlines()] == [
        "features of 1,000/9,000 images",
        "features of 1,200/9,000 images, about 1:05:00 left",
    ]
