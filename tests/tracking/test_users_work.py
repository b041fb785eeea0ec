"""What a user does in MLflow is theirs: in the folder's own store, and on another server."""

import json
import shutil
from dataclasses import dataclass

import pandas as pd
import pytest
from mlflow import MlflowClient

from cil_bench.schedule.progress import Progress
from cil_bench.store.folder import OutputFolder
from cil_bench.tracking.environment import local_uri
from cil_bench.tracking.export import export_study
from cil_bench.tracking.ui import serve_ui
from cil_leaderboard.plots.palette import COLOURS
from support.studies import ROOT, Study, cli

NOTE, COLOUR, PARENT = "mlflow.note.content", "mlflow.runColor", "mlflow.parentRunId"


@dataclass
class Tracked:
    """A finished study. Its manifest is cut down to stand for the study at other times."""

    folder: OutputFolder
    uri: str | None

    def __post_init__(self):
        self.whole = self.folder.manifest()
        self.client = MlflowClient(self.uri or local_uri(self.folder.path))

    def send(self, methods=("finetune", "ncm", "lwf"), seeds=(0, 1), rank_by=None):
        rows = [row for row in self.whole.rows if row.method in methods and row.seed in seeds]
        self.folder.save_manifest(self.whole.model_copy(update={"rows": rows}))
        if rank_by:
            cli("leaderboard", self.folder.path, "--plots", 0, "--rank-by", rank_by)
        assert export_study(self.folder, self.uri, pytest.fail)

    def runs(self):
        """The latest first, as in the UI."""
        return self.client.search_runs([experiment.experiment_id for experiment in self.client.search_experiments()])

    def top(self):
        """The runs that are not nested, without the study's."""
        shown = [run for run in self.runs() if PARENT not in run.data.tags and run.data.tags["kind"] != "study"]
        return {run.info.run_name: run for run in shown}

    def ranks(self):
        return [run.data.tags.get("rank") for run in self.top().values()]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, pictures, sandbox):
    study = Study(tmp_path_factory.mktemp("users") / "study", pictures)
    study.write(methods=["finetune", "ncm", "lwf"], seeds=[0, 1]).run()
    shutil.rmtree(study.out / "checkpoints")
    return study


@pytest.fixture(params=["own store", "another server"])
def tracked(request, finished, empty_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out, is_own = shutil.copytree(finished.out, tmp_path / "out"), request.param == "own store"
    shutil.copy(empty_store, out if is_own else tmp_path)
    return Tracked(OutputFolder(out), None if is_own else local_uri(tmp_path))


def test_notes_tags_names_colours_and_files_outlive_every_change_of_the_study(tracked):
    tracked.send(["finetune", "lwf"], [0])
    client, first = tracked.client, tracked.top()["finetune"].info
    own = {NOTE: "looks odd", "status": "reviewed", COLOUR: "#123456"}
    for tag in own.items():
        client.set_tag(first.run_id, *tag)
    client.update_run(first.run_id, name="my baseline")
    client.log_text(first.run_id, "mine", "notes/why.txt")
    child = client.create_run(first.experiment_id, tags={PARENT: first.run_id}).info.run_id
    for change in ({"seeds": [0]}, {"rank_by": "train_seconds"}, {"methods": ["ncm"]}, {}):
        tracked.send(**change)
        run = tracked.top()["my baseline"]
        assert own.items() <= run.data.tags.items() and client.get_run(child).data.tags[PARENT] == run.info.run_id
        assert [file.path for file in client.list_artifacts(run.info.run_id, "notes")] == ["notes/why.txt"]
        ranks = [rank for rank in tracked.ranks() if rank is not None]
        if "methods" in change:
            assert ranks == ["1", ""] and run.data.tags["current"] == "false"
        else:
            assert ranks == sorted(ranks) and len(tracked.top()) == 3 and run.data.tags["current"] == "true"
        if change == {"seeds": [0]}:
            assert tracked.uri or run.info.run_id == first.run_id


def test_renaming_untagging_and_deleting_neither_duplicate_nor_disorder(tracked):
    tracked.send()
    client, before = tracked.client, tracked.runs()
    client.rename_experiment(before[0].info.experiment_id, "my name")
    for run in before:
        client.delete_tag(run.info.run_id, "cil_bench.study" if run.info.run_name == "ncm" else "cil_bench.run")
    tracked.send()
    assert [run.info.run_id for run in tracked.runs()] == [run.info.run_id for run in before]
    assert {experiment.name for experiment in client.search_experiments()} == {"Default", "my name"}
    best, middle, worst = tracked.top()
    deleted = [run for run in before if run.info.run_name in (middle, f"{best}, seed 0")]
    for run in deleted:
        client.delete_run(run.info.run_id)
    tracked.send()
    assert list(tracked.top())[:2] == [best, worst] and len(tracked.runs()) == len(before) - 2


@pytest.mark.parametrize("prefix", ["cil_bench.", ""])
def test_a_run_that_has_lost_our_tags_is_not_sent_twice(tracked, prefix):
    tracked.send(["lwf"])
    before = tracked.runs()
    for run in before:
        for tag in run.data.tags.keys() - {"mlflow.runName"}:
            if tag.startswith(prefix):
                tracked.client.delete_tag(run.info.run_id, tag)
    tracked.send(["lwf"])
    assert [run.info.run_id for run in tracked.runs()] == [run.info.run_id for run in before]
    assert tracked.ranks() == ["1"]


def test_a_users_run_with_our_plain_tags_is_left_alone(tracked):
    tracked.send(["lwf"], [0])
    tags = {"kind": "summary", "setting": "tiny", "method": "lwf"}
    own = tracked.client.create_run(tracked.runs()[0].info.experiment_id, tags=tags, run_name="from the paper")
    tracked.send(["lwf"])
    assert tracked.top()["from the paper"].info.run_id == own.info.run_id and "lwf" in tracked.top()


def test_a_replaced_summary_says_so_and_leads_to_the_present_one(tracked):
    tracked.send(["lwf"], [0])
    old_id = tracked.top()["lwf"].info.run_id
    tracked.send(["lwf"])
    old, new = tracked.client.get_run(old_id), tracked.top()["lwf"]
    assert old.data.tags["current"] == "false" and new.info.run_id in old.data.tags[NOTE]
    assert new.data.tags[NOTE].startswith("[The study's ranking]")


def test_a_summary_has_its_settings_colour_and_duration_and_ranks_as_the_page_does(tracked, finished):
    tracked.send(rank_by="forgetting")
    means = finished.table().groupby("method")[["forgetting", "train_seconds"]].mean()
    top = tracked.top()
    assert [run.data.metrics["forgetting"] for run in top.values()] == pytest.approx(sorted(means.forgetting))
    assert {run.data.tags["ranked_by"] for run in top.values()} == {"forgetting"}
    assert [top[method].data.tags[COLOUR] for method in ("finetune", "ncm", "lwf")] == list(COLOURS[:3])
    lwf = top["lwf"]
    assert lwf.info.end_time - lwf.info.start_time == round(1000 * means.train_seconds.lwf)
    assert lwf.data.params["logit_distillation.weight"] == "1.0" and "seed" not in lwf.data.params
    view = tracked.client.get_experiment(lwf.info.experiment_id).tags["mlflow.sharedViewState.ranking"]
    assert json.loads(json.loads(view)["state"])["columnOrder"][1:3] == ["tags.`rank`", "metrics.`forgetting`"]


def test_a_summary_as_earlier_releases_wrote_it_hands_on_its_note(tracked):
    experiment = tracked.client.create_experiment("renamed since", (tracked.folder.path / "files").as_uri())
    tags = {"cil_bench.study": tracked.whole.id, "cil_bench.run": "summary-0123456789abcdef0123-1", "kind": "summary"}
    tags |= {"cil_bench.content": "0123", "setting": "tiny", "method": "ncm", "rank": "7", "status": "finished"}
    tags |= {NOTE: "from last year"}
    tracked.client.create_run(experiment, tags=tags, run_name="ncm")
    tracked.send()
    assert len(tracked.top()) == 3 and {run.info.experiment_id for run in tracked.runs()} == {experiment}
    assert tracked.top()["ncm"].data.tags[NOTE] == "from last year" and "7" not in tracked.ranks()
    assert "status" not in tracked.top()["ncm"].data.tags


def test_ui_during_a_run_leaves_the_folder_to_it(study, empty_store, unserved, monkeypatch):
    study.write(seeds=[0, 1]).out.joinpath("trials").mkdir(parents=True)
    shutil.copy(empty_store, study.out)
    said, start = [], Progress.start

    def opening_the_ui(*arguments):
        serve_ui(study.out, 0, said.append, said.append)
        start(*arguments)

    monkeypatch.setattr(Progress, "start", opening_the_ui)
    cli("run", study.spec, "--out", study.out, "--executor", "inline")
    assert [text.split()[0][:16] for text in said] == ["Bringing", "A", "http://127.0.0.1"] * 2
    assert "under way" in said[1]
    client, runs = study.runs()
    assert sorted(run.data.tags["kind"] for run in runs) == ["study", "summary", "trial", "trial"]
    assert len(client.search_experiments()) == 2


def test_over_a_hundred_runs_keep_each_setting_in_ranked_order_above_its_trials(empty_store, tmp_path):
    out = shutil.copytree(ROOT / "leaderboard" / "results" / "birds-60", tmp_path / "out")
    shutil.copy(empty_store, out)
    cli("leaderboard", out, "--plots", 0)
    assert export_study(OutputFolder(out), None, pytest.fail)
    runs, ranking = Tracked(OutputFolder(out), None).runs(), pd.read_csv(out / "leaderboard" / "leaderboard.csv")
    names = [(run.data.tags["setting"], run.data.tags["method"]) for run in runs[1 : len(ranking) + 1]]
    of_ewc = {
        run.info.run_name: run.data.tags[COLOUR] for run in runs[1 : len(ranking) + 1] if "ewc" in run.info.run_name
    }
    assert list(of_ewc) == ["ewc, tasks=4", "ewc, tasks=10"] and len(set(of_ewc.values())) == 2
    assert len(runs) > 100 and names == list(zip(ranking.setting, ranking.method, strict=True))
    assert all(PARENT in run.data.tags for run in runs[len(ranking) + 1 :])
    searched = [run.data for run in runs if "searched" in run.data.tags and "validation_score" in run.data.metrics]
    assert len(searched) >= 40 and {data.tags["chosen"] for data in searched} >= {"true", "false"}


def test_a_caveat_marks_the_summarys_name_and_stands_in_its_tags(tracked):
    rows = [
        row.model_copy(update={"cautions": ["Too few steps."] * (row.method == "lwf")}) for row in tracked.whole.rows
    ]
    tracked.send(["lwf", "ncm"], [0])
    tracked.whole = tracked.whole.model_copy(update={"rows": rows})
    tracked.send(["lwf", "ncm"], [0])
    caveats = {name: run.data.tags.get("caveats") for name, run in tracked.top().items()}
    assert caveats == {"lwf §": "Too few steps.", "ncm": ""}
