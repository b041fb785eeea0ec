import json
import subprocess
import sys
import time

from cil_bench.commands.status import study_status
from cil_bench.evaluation.metrics import as_ranked
from cil_bench.schedule.coordinator import Coordinator
from cil_bench.store import activity
from cil_bench.store.folder import OutputFolder
from cil_leaderboard.inputs.metrics import fraction
from support.studies import TRIPWIRES, cli, run_until, wait_for


def status_of(study):
    return json.loads(cli("status", study.out, "--json"))


def states(found, kind="trials"):
    return [(trial["status"], trial["reason"]) for trial in found[kind]]


def test_it_follows_a_search_and_its_seeds_though_the_manifest_lags(study, monkeypatch):
    seen, report = [], Coordinator.report

    def looking(self, job, event):
        report(self, job, event)
        self._next_publication = float("inf")
        if (event.task, event.epoch) == (1, 1):
            now = time.time()
            wait_for(lambda: activity.last_heartbeat(OutputFolder(study.out)).written_at > now + 0.02)
            seen.append(study_status(OutputFolder(study.out)))

    monkeypatch.setattr(activity, "WRITE_EVERY_SECONDS", 0.01)
    monkeypatch.setattr(activity, "_PAUSE_PER_SECOND_WRITING", 0)
    monkeypatch.setattr(Coordinator, "report", looking)
    output = study.write(search={"trials": 2, "refit": True}, seeds=[0, 1]).run()
    assert f"Next: cil-bench predict {study.out} IMAGE" in output
    assert [[trial.status for trial in (*found.search_trials, *found.trials)] for found in seen] == [
        ["running", "waiting", "waiting", "waiting"],
        ["finished", "running", "waiting", "waiting"],
        ["finished", "finished", "running", "waiting"],
        ["finished", "finished", "finished", "running"],
    ]
    assert seen[1].trials[0].reason == "for its search, of which 1 trial has ended"
    assert [trial.reason for trial in seen[2].trials] == ["task 2/3, epoch 1/2", "for its turn"]
    assert all(found.status == "running" and found.seconds_left > 0 for found in seen)
    ended = status_of(study)
    assert ended["status"] == "finished" and ended["counts"] == {"finished": 2, "running": 0, "waiting": 0, "failed": 0}
    assert [round(trial["final_acc"], 9) for trial in ended["trials"]] == study.table().final_acc.round(9).tolist()


def test_it_tells_an_interrupted_run_from_a_killed_one_and_writes_nothing(study, monkeypatch):
    with activity.writing_heartbeats(folder := OutputFolder(study.folder), lambda: activity.Activity(**IDLE)):
        heartbeat = activity.last_heartbeat(folder)
    run_until(study, monkeypatch, 2, 1)
    files = {file: file.stat().st_mtime_ns for file in study.out.rglob("*")}
    found = status_of(study)
    assert (found["status"], states(found)) == ("stopped", [("waiting", "for the next run; 1 of 3 tasks are done")])
    assert "No run is under way" in found["reason"] and files == {f: f.stat().st_mtime_ns for f in study.out.rglob("*")}
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    for change, status in [({}, "running"), ({"pid": ended.pid}, "stopped"), ({"next_at": 0.0}, "stopped")]:
        (study.out / activity.ACTIVITY).write_text(heartbeat.model_copy(update=change).model_dump_json())
        assert status_of(study)["status"] == status and ("was killed" in cli("status", study.out)) == bool(change)


IDLE = {"stages": {}, "searches": [], "seconds_left": None}


def test_it_says_why_a_trial_or_its_search_failed(study):
    crash = {"use": "lwf", "label": "[crash]", "parts": {"fault": {"kind": "crash"}}}
    searched = crash | {"label": "searched", "search": {"train.lr": [0.1]}}
    output = study.write(methods=[crash, searched, "finetune"], plugins=[TRIPWIRES]).run(status=1)
    assert f"Next: cil-bench status {study.out}" in output
    found, cause = status_of(study), "ValueError: tripped on purpose"
    assert states(found) == [("failed", cause), ("failed", f"search trial 1 failed: {cause}"), ("finished", None)]
    assert found["status"] == "failed" and states(found, "search_trials") == [("failed", cause)]
    assert ["[crash]", "seed", "0", "failed", *cause.split()] in map(str.split, cli("status", study.out).splitlines())
    assert "is not a folder" in cli("status", study.folder / "nothing", status=2)


def test_an_accuracy_on_a_tie_is_printed_as_on_the_leaderboard():
    assert {as_ranked(0.47050000000000003), as_ranked(0.4705), fraction(0.47050000000000003)} == {"0.470"}
