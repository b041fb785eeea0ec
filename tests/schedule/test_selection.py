"""`--only` and `--again`."""

import json

import pytest

import cil_bench
from cil_bench.schedule.selection import Selection
from cil_bench.store.spec_files import make_plan
from support.studies import run_until

SMALL = {"scenario": {"classes": 4, "tasks": 2}, "train": {"epochs": 1}}


def statuses(study):
    results = cil_bench.load(study.out).results
    return {(row.method, row.seed): row.status for row in results.itertuples()}


def test_only_trains_the_chosen_trials_and_keeps_the_table_whole(study, trained):
    searching = {"use": "ewc", "search": {"train.lr": [1e-3, 1e-2]}}
    study.write(**SMALL, methods=["finetune", "lwf", searching], seeds=[0, 1], search={"trials": 2})
    assert "[1/1] lwf, seed 1" in study.run("--only", "method=lwf", "--only", "seed=1")
    assert trained == [1, 2] and len(statuses(study)) == 6
    assert [name for name, status in statuses(study).items() if status == "finished"] == [("lwf", 1)]

    study.run("--only", "method=EWC", "--only", "seed=0")
    study.run("--only", "method=finetune")
    pending = [name for name, status in statuses(study).items() if status == "pending"]
    assert pending == [("lwf", 0), ("ewc", 1)] and study.table("search").chosen.sum() == 1
    assert not (study.out / "earlier.csv").exists()


def test_again_trains_every_task_anew_and_gives_it_a_run_of_its_own(study, trained, empty_store):
    study.write(**SMALL, methods=["finetune", "lwf"]).run_with_mlflow(empty_store)
    before = study.records()
    numbers = study.numbers()
    trained.clear()
    study.run_with_mlflow(empty_store, "--only", "method=lwf", "--again")
    after = study.records()
    assert trained == [1, 2] and study.numbers() == numbers and after["finetune", 0] == before["finetune", 0]
    assert after["lwf", 0].steps[0].finished_at > before["lwf", 0].steps[-1].finished_at
    (replaced,) = (study.out / "trials" / "replaced").iterdir()
    assert json.loads(replaced.read_text())["steps"][-1]["finished_at"] == before["lwf", 0].steps[-1].finished_at

    client, runs = study.runs()
    of_lwf = {run.data.tags["current"]: run for run in runs if run.info.run_name == "lwf, seed 0"}
    assert [len(client.get_metric_history(of_lwf[tag].info.run_id, "acc")) for tag in ("false", "true")] == [2, 2]


def test_ctrl_c_during_again_spares_the_trials_that_have_not_begun(study, trained, monkeypatch):
    study.write(**SMALL, seeds=[0, 1]).run()
    run_until(study, monkeypatch, 2, 1, "--again")
    assert sorted(statuses(study).values()) == ["finished", "pending"]
    trained.clear()
    study.run()
    assert trained == [2] and set(statuses(study).values()) == {"finished"}


def test_python_takes_the_same_choices(study):
    study.write(**SMALL, seeds=[0, 1, 2])
    found = cil_bench.run(study.spec, study.out, executor="inline", tracking_uri="none", only={"seed": [0, 2]})
    assert found.results.status.tolist() == ["finished", "pending", "finished"]


@pytest.fixture
def plan(study):
    methods = ["finetune", {"use": "lwf", "label": "lwf, slow"}]
    return make_plan(study.write(methods=methods, seeds=[0, 1, 2], matrix={"scenario.tasks": [2, 3]}).spec)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["seed=0,2"], {"seed": {"0", "2"}}),
        (["seeds=[0, 2]"], {"seed": {"0", "2"}}),
        (["method=lwf, slow", " Method = Finetune"], {"method": {"lwf, slow", "finetune"}}),
        (["setting=scenario.tasks=2"], {"setting": {"tiny scenario.tasks=2"}}),
        (["setting=tiny scenario.tasks=3"], {"setting": {"tiny scenario.tasks=3"}}),
    ],
)
def test_a_choice_is_read_as_users_type_it(plan, typed, meant):
    assert Selection.parse(plan, typed, again=False).values == meant


@pytest.mark.parametrize(
    ("typed", "message"),
    [("lwf", "write method=LABEL"), ("method=fintune", "Did you mean 'finetune'"), ("seed=7", "has no seed '7'")],
)
def test_a_choice_of_nothing_is_refused(plan, typed, message):
    with pytest.raises(cil_bench.InputError, match=message):
        Selection.parse(plan, [typed], again=False)
