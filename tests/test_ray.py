"""The default executor, as a process of its own with a private Ray."""

import os
import signal
import subprocess

import pandas as pd

from support.studies import TRIPWIRES, finish, is_alive, wait_for


def held(study):
    """A study whose method waits in its second task while `hold` exists."""
    method = {"use": "lwf", "parts": {"diary": {"folder": str(study.folder)}}}
    return study.write(methods=[method], plugins=[TRIPWIRES], checkpoints={"every_seconds": 0}, train={"epochs": 3})


def waiting_worker(study):
    marker = wait_for(lambda: next(study.folder.glob("waiting-*"), None))
    marker.unlink()
    return int(marker.name.removeprefix("waiting-"))


def descendants(pid):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True).stdout
    pairs, found = [tuple(map(int, line.split())) for line in listing.splitlines()], {pid}
    while more := {child for child, parent in pairs if parent in found} - found:
        found |= more
    return found - {pid}


def assert_finished_once(study, twin):
    held(twin).run()
    assert study.numbers() == twin.numbers()
    epochs = (study.folder / "epochs").read_text().split()
    # Only the epoch that was cut off is ever repeated.
    assert [epoch for epoch in epochs if epoch != "2.2"] == ["1.1", "1.2", "1.3", "2.1", "2.3", "3.1", "3.2", "3.3"]
    assert [run.info.status for run in study.runs()[1] if run.data.tags["kind"] == "trial"] == ["FINISHED"]


def test_ray_and_inline_give_the_same_numbers_and_choices(study, twin):
    crash = {"use": "lwf", "label": "crash", "parts": {"fault": {}}}
    methods = ["icicle", "drift_fusion", "replay", {"use": "ewc", "search": True}, crash]
    spec = {"methods": methods, "plugins": [TRIPWIRES], "train": {"precision": "auto"}}
    spec["search"] = {"trials": 6, "algorithm": "optuna", "asha": True}
    with study.write(**spec).start() as child:
        output = finish(child, status=1)
    twin.write(**spec).run(status=1)
    assert study.numbers() == twin.numbers()
    pd.testing.assert_frame_equal(study.table("search"), twin.table("search"))
    assert study.table().status.tolist() == ["finished"] * 4 + ["failed"]
    assert len(study.runs()[1]) == 5 + 6 + 1 + 5 + 1
    assert len(output.splitlines()) < 45, output


def test_ctrl_c_sigterm_and_killing_the_driver_and_then_a_worker_lose_nothing(study, twin):
    (held(study).folder / "hold").touch()
    # A terminal signals the whole group; a scheduler, the process.
    for send, stop in [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]:
        with study.start() as child:
            waiting_worker(study)
            started = descendants(child.pid)
            send(child.pid, stop)
            assert "Interrupted" in finish(child, status=130)
        wait_for(lambda started=started: not any(map(is_alive, started)), seconds=20)
        assert "Incomplete" in (study.out / "leaderboard" / "leaderboard.md").read_text()
    with study.start() as child:
        lingering = waiting_worker(study)
        assert "another run is using" in study.run(status=2)
        orphans = descendants(child.pid)
        os.kill(lingering, signal.SIGSTOP)
        child.kill()
        child.wait()
    try:
        assert "Incomplete" in (study.out / "leaderboard" / "leaderboard.md").read_text()
        with study.start() as child:
            worker = waiting_worker(study)
            os.kill(worker, signal.SIGKILL)
            (study.folder / "hold").unlink()
            assert "its worker died" in finish(child)
        assert_finished_once(study, twin)
    finally:
        for pid in filter(is_alive, orphans):
            os.kill(pid, signal.SIGKILL)


def test_a_trial_that_keeps_killing_its_worker_fails_alone(study):
    fatal = {"use": "lwf", "parts": {"fault": {"kind": "exit"}}}
    with study.write(methods=[fatal, "finetune"], plugins=[TRIPWIRES]).start("--tracking-uri", "none") as child:
        assert "its worker died 3 times in a row" in finish(child, status=1)
    assert study.table().status.tolist() == ["failed", "finished"]
