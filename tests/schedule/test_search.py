import json
import random
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

from cil_bench.evaluation.results import TaskScore
from cil_bench.schedule.search import method_search
from cil_bench.schedule.search.method_search import MethodSearch
from cil_bench.spec.schema import Search
from cil_bench.spec.search.space import Choice, Range
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Failure
from support.studies import TRIPWIRES, Study, write_images

UNIT = {"x": Range(0.0, 1.0)}


def simulate(space, settings, accuracy, tasks=4, seed=0):
    """Runs a search on made-up accuracies, finishing its jobs in a random order."""
    order = random.Random(seed)

    def make_trial(params):
        return SimpleNamespace(key=json.dumps(params), tasks=[None] * tasks, stream="class", params=params)

    search = MethodSearch(space, Search(**settings), make_trial, lambda key: None)
    while jobs := search.advance():
        job = order.choice(jobs)
        values = [accuracy(job.trial.params, task) for task in range(1, job.tasks + 1)]
        counts = [[round(value * 10**6)] for value in values if value is not None]
        scores = [TaskScore(images=[10**6], correct=n, correct_task_aware=n) for n in counts]
        steps = [SimpleNamespace(tasks=[score], images_seen=None) for score in scores]
        failure = Failure(cause="NaN", diverged=True) if None in values else None
        search.learn(SimpleNamespace(trial=job.trial, steps=steps, failure=failure))
    assert search.has_ended
    return search


@pytest.fixture
def plain_jobs(monkeypatch):
    monkeypatch.setattr(method_search, "Job", SimpleNamespace)


def noisy(params, task):
    return None if params["x"] > 0.9 and task > 1 else random.Random(f"{params}{task}").random()


@pytest.mark.usefixtures("plain_jobs")
class TestChoices:
    @pytest.mark.parametrize("algorithm", ["random", "grid", "optuna"])
    def test_they_do_not_depend_on_the_order_in_which_jobs_end(self, algorithm):
        settings = {"trials": 12, "algorithm": algorithm, "asha": {}, "parallel": 3}
        searches = [simulate(UNIT, settings, noisy, seed=seed) for seed in range(4)]
        outcomes = [[(a.params, a.status, a.tasks, a is s.winner) for a in s.attempts] for s in searches]
        assert len(outcomes[0]) == 12 and {"finished", "stopped"} <= {status for _, status, *_ in outcomes[0]}
        assert outcomes[1:] == outcomes[:1] * 3

    @pytest.mark.parametrize(("grace", "reduction"), [(1, 2), (2, 3)])
    def test_early_stopping_equals_ray_tunes_asha_fed_in_order(self, grace, reduction):
        from ray.tune.schedulers import ASHAScheduler

        def accuracy(params, task):
            return round(random.Random(f"{params}{task}").random(), 6)

        settings = {"trials": 40, "asha": {"grace_tasks": grace, "reduction": reduction}}
        asha = ASHAScheduler("task", "score", "max", max_t=10, grace_period=grace, reduction_factor=reduction)
        for number, attempt in enumerate(simulate(UNIT, settings, accuracy, tasks=10).attempts):
            trial = SimpleNamespace(trial_id=str(number))
            asha.on_trial_add(None, trial)
            results = ({"task": task, "score": accuracy(attempt.params, task)} for task in range(1, 11))
            assert attempt.tasks == next(r["task"] for r in results if asha.on_trial_result(None, trial, r) == "STOP")

    def test_ties_go_to_the_earlier_trial(self):
        search = simulate({"x": Choice([1, 2, 3, 4])}, {}, lambda params, _: 0.5 if params["x"] in (2, 4) else 0.1)
        assert search.winner.params == {"x": 2}

    def test_optuna_homes_in_where_random_search_does_not(self):
        def late_error(algorithm):
            search = simulate(UNIT, {"trials": 30, "algorithm": algorithm}, lambda p, _: 1 - abs(p["x"] - 0.3), tasks=1)
            return sum(abs(attempt.params["x"] - 0.3) for attempt in search.attempts[15:])

        assert late_error("optuna") < 0.6 * late_error("random")

    def test_a_grid_spends_the_budget_on_evenly_spaced_points(self):
        space = {"lr": Range(1e-3, 1e-1, log=True), "flip": Choice([True, False])}
        search = simulate(space, {"trials": 7, "algorithm": "grid"}, lambda *_: 0.5)
        assert [tuple(a.params.values()) for a in search.attempts] == [
            (lr, f) for lr in (1e-3, 1e-2, 0.1) for f in (True, False)
        ]

    @pytest.mark.parametrize("algorithm", ["random", "optuna"])
    @pytest.mark.parametrize("budget", [5, 11, 12, 50])
    def test_no_candidate_is_tried_twice_and_a_larger_budget_extends_a_smaller(self, algorithm, budget):
        space = {"n": Range(1, 6, whole=True), "kind": Choice([[1], {"a": 2}])}

        def tried(trials):
            return [
                a.trial.key
                for a in simulate(space, {"trials": trials, "algorithm": algorithm}, lambda p, _: p["n"] / 9).attempts
            ]

        assert len(set(tried(budget))) == min(budget, 12)
        assert budget >= 12 or tried(budget)[:4] == tried(4)

    def test_a_search_in_which_everything_diverges_fails(self):
        assert "every search trial diverged" in simulate(UNIT, {"trials": 3}, lambda *_: None).failure


def test_every_method_gets_the_budget_and_only_the_chosen_settings_are_ranked(study, twin):
    study.write(methods=["finetune", "lwf", {"use": "ewc", "search": False}], search={"trials": 3}, seeds=[0, 1]).run()
    search, results = study.table("search"), study.table()
    assert search.groupby("method").size().to_dict() == {"finetune": 3, "lwf": 3}
    assert search.index[search.chosen].tolist() == search.groupby("method").validation_score.idxmax().tolist()
    assert results.tuning.tolist() == ["3 trials on the whole stream"] * 4 + ["not tuned"] * 2
    chosen = json.loads(search[search.chosen].params.iloc[0])
    assert OutputFolder(study.out).record(results.key[1]).trial.train.lr == chosen["train.lr"]

    shutil.copy(study.out / "tuned.yaml", twin.spec)
    twin.run()
    assert twin.table("search").empty and twin.numbers() == study.numbers()
    # The six ranked trials have all three tasks' checkpoints, and the six search trials their last.
    assert len(list(study.out.glob("checkpoints/trials/*/*"))) == 6 * 3 + 6


def test_scrambling_the_test_labels_changes_no_validation_score_and_no_choice(study, tmp_path, pictures):
    scrambled = shutil.copytree(pictures, tmp_path / "scrambled", ignore=shutil.ignore_patterns("test"))
    for name, other in zip("abcdef", "cfeabd", strict=True):
        shutil.copytree(pictures / "test" / name, scrambled / "test" / other)
    studies = study, Study(tmp_path / "other", scrambled)
    for each in studies:
        each.write(methods=["icicle_plus", "replay"], search={"trials": 3, "asha": True}, train={"epochs": 4}).run()
    pd.testing.assert_frame_equal(*(each.table("search") for each in studies))
    assert study.table("search").validation_score.nunique() > 1
    assert studies[0].table().final_acc.tolist() != studies[1].table().final_acc.tolist()


@pytest.mark.parametrize(
    ("search", "protocol", "tasks"),
    [
        ({"first_tasks": 1}, "the first task", [["a"]]),
        ({"scenario": {"skip": 3, "classes": 2, "tasks": 2}}, "other classes", [["d"], ["e"]]),
        ({"dataset": {"root": "other"}}, "another data set", [["x"], ["y"], ["z"]]),
    ],
)
def test_protocols_choose_what_is_tuned_on_and_are_named(study, search, protocol, tasks):
    write_images(study.folder / "other", "xyz")
    output = study.write(scenario={"classes": 3}, search={"trials": 2} | search).run()
    folder = OutputFolder(study.out)
    for candidate in folder.manifest().candidates:
        trial = folder.record(candidate.key).trial
        assert [[entry.name for entry in task] for task in trial.tasks] == tasks
        assert all(entry.test is None for task in trial.tasks for entry in task)
    assert f"2 trials on {protocol}" in output.rpartition("Tuning")[2]


def test_refit_gives_every_method_the_validation_images_back(study, twin):
    methods = [{"use": "lwf", "search": {"logit_distillation.weight": [3]}}, "finetune"]
    study.write(methods=methods, search={"refit": True}).train()
    methods = [{"use": "lwf", "parts": {"logit_distillation": {"weight": 3}}}, "finetune"]
    twin.write(methods=methods, dataset={"validation": 0}).train()
    assert study.numbers() == twin.numbers()


def test_search_trials_share_their_first_task(study):
    method = {"use": "lwf", "parts": {"diary": {"folder": str(study.folder)}}}
    study.write(methods=[method], plugins=[TRIPWIRES], search={"trials": 3}).run()
    epochs = (study.folder / "epochs").read_text().split()
    assert (epochs.count("1.1"), epochs.count("2.1")) == (1, 3)
    study.run("--set", "search.trials=4")
    assert (study.folder / "epochs").read_text().split().count("2.1") == 4


def test_a_diverged_candidate_loses_but_a_crashed_one_blocks_the_choice(study):
    def method(kind):
        return {"use": "lwf", "label": kind, "parts": {"fault": {}}, "search": {"fault.kind": [kind, "none"]}}

    output = study.write(methods=[method("nan"), method("crash")], plugins=[TRIPWIRES]).run(status=1)
    search = study.table("search")
    assert search.status.tolist() == ["diverged", "finished", "failed", "finished"]
    assert search.chosen.tolist() == [False, True, False, False]
    assert study.table().status.tolist() == ["finished", "failed"]
    assert "crash failed on seed 0: search trial 1 failed: ValueError" in output


def test_a_search_needs_validation_images(study):
    assert "a search is scored on validation images" in study.write(search={}, dataset={"validation": 0}).run(status=2)
