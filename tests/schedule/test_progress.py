import io

import pytest
from rich.console import Console

from cil_bench.schedule import progress
from cil_bench.schedule.method_trials import trials_by_method
from cil_bench.schedule.time_left import TimeLeft
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest
from cil_bench.store.spec_files import make_plan
from cil_bench.worker.jobs import Event, Job


def test_a_pass_of_features_shows_its_time_left_from_its_own_rate(study, monkeypatch):
    job, log, now = Job(trial=study.trials()[0], tasks=3), io.StringIO(), 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    shown = progress.Progress(Console(file=log), shares_first_tasks=True)
    shown.start(job, "ncm", method=None)
    shown.update(job, Event(features_done=1000, features_due=9000))
    now = 100
    shown.update(job, Event(features_done=1200, features_due=9000))
    assert [line.partition("ncm: ")[2] for line in log.getvalue().splitlines()] == [
        "features of 1,000/9,000 images",
        "features of 1,200/9,000 images, about 1:05:00 left",
    ]


def test_the_time_left_follows_each_methods_own_pace_in_first_and_later_tasks(study):
    study.write(methods=["finetune", {"use": "finetune", "label": "long", "train": {"epochs": 6}}], seeds=[0, 1])
    prepared = PreparedPlan(make_plan(study.spec), print)
    short, long = trials_by_method(prepared, OutputFolder(study.out), "float32", Manifest(id=""))
    trials = [(method, trial) for method in (short, long) for trial in method.likely_trials()]
    left = TimeLeft(shares_first_tasks=True)
    assert left.seconds(trials, slots=1) is None
    left.advance(*trials[0], tasks_done=1, seconds=100, task=0)
    left.advance(*trials[0], tasks_done=2, seconds=10, task=1)
    assert left.seconds(trials, slots=1) == pytest.approx(10 + 120 + 2 * 3 * 120)
    left.advance(*trials[2], tasks_done=0.5, seconds=20, task=0)
    assert left.seconds(trials, slots=1) == pytest.approx(10 + 120 + (20 + 60) + (40 + 60))
    assert left.seconds(trials, slots=8) == pytest.approx(120)


@pytest.mark.parametrize(
    ("method", "memory", "work_by_task"),
    [
        ("finetune", None, [16, 16, 16]),
        ("lwf", None, [16, 16 * 1.35, 16 * 1.35]),
        ("joint", None, [16, 32, 48]),
        ("replay", {"per_class": 3}, [16, 16 + 6, 16 + 12]),
        ("icarl", {"total": 20}, [16, (16 + 16) * 1.35, (16 + 20) * 1.35]),
        ("gdumb", {"total": 20}, [16, 20, 20]),
        ("er_ace", {"total": 20}, [16, 16, 16]),
        # From scratch, it trains two epochs of the first task, and then only passes each image forward.
        ("ncm", None, [2 * 16, 16 * 0.35, 16 * 0.35]),
    ],
)
def test_the_time_left_foresees_the_work_of_later_tasks(study, method, memory, work_by_task):
    study.write(methods=[method], **({"memory": memory} if memory else {}))
    prepared = PreparedPlan(make_plan(study.spec), print)
    (planned,) = trials_by_method(prepared, OutputFolder(study.out), "float32", Manifest(id=""))
    (trial,) = planned.likely_trials()
    left = TimeLeft(shares_first_tasks=True)
    left.advance(planned, trial, tasks_done=0.5, seconds=work_by_task[0] / 2, task=0)
    assert left.seconds([(planned, trial)], slots=1) == pytest.approx(sum(work_by_task) - work_by_task[0] / 2)
