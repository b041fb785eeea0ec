"""The default executor, as a process of its own with a private Ray."""

import os
import signal
import subprocess

import pandas as pd
import yaml

from support.studies import TRIPWIRES, finish, is_alive, wait_for


def held(study):
    """A study whose method waits in its second task while `hold` exists."""
    method = {"use": "lwf", "parts": {"diary": {"folder": str(study.folder)}}}
    train = {"epochs": 3, "precision": "auto"}
    return study.write(methods=[method], plugins=[TRIPWIRES], checkpoints={"every_seconds": 0}, train=train)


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


def with_rivals(study):
    """The held method, beside others that search, fail and use every kind of state."""
    crash = {"use": "lwf", "label": "crash", "parts": {"fault": {}}}
    spec = yaml.safe_load(held(study).spec.read_text())
    spec["methods"] += ["icicle_plus", "drift_fusion", "replay", {"use": "ewc", "search": True}, crash]
    return study.write(**spec, search={"trials": 6, "algorithm": "optuna", "asha": True})


def stop_cleanly(study, send, stop):
    with study.start("--tracking-uri", "none") as child:
        waiting_worker(study)
        started = descendants(child.pid)
        send(child.pid, stop)
        assert "Interrupted" in finish(child, status=130)
    wait_for(lambda: not any(map(is_alive, started)), seconds=20)
    assert "Incomplete" in (study.out / "leaderboard" / "leaderboard.md").read_text()


def test_ray_gives_inlines_numbers_and_choices_through_signals_and_killed_processes(study, twin):
    """One story, since each start of Ray takes many seconds."""
    (held(study).folder / "hold").touch()
    # A terminal signals the whole group; a scheduler, the process.
    stop_cleanly(study, os.killpg, signal.SIGINT)
    stop_cleanly(study, os.kill, signal.SIGTERM)
    with study.start() as child:
        lingering = waiting_worker(study)
        assert "another run is using" in study.run(status=2)
        orphans = descendants(child.pid)
        os.kill(lingering, signal.SIGSTOP)
        child.kill()
        child.wait()
    try:
        assert "Incomplete" in (study.out / "leaderboard" / "leaderboard.md").read_text()
        with with_rivals(study).start() as child:
            os.kill(waiting_worker(study), signal.SIGKILL)
            (study.folder / "hold").unlink()
            output = finish(child, status=1)
    finally:
        for pid in filter(is_alive, orphans):
            os.kill(pid, signal.SIGKILL)
    assert "as the system does when memory runs out" in output and len(output.splitlines()) < 45, output
    epochs = (study.folder / "epochs").read_text().split()
    # Only the epoch that was cut off is ever repeated.
    assert [epoch for epoch in epochs if epoch != "2.2"] == ["1.1", "1.2", "1.3", "2.1", "2.3", "3.1", "3.2", "3.3"]

    with_rivals(twin).run(status=1)
    assert study.numbers() == twin.numbers()
    pd.testing.assert_frame_equal(study.table("search"), twin.table("search"))
    assert study.table().status.tolist() == ["finished"] * 5 + ["failed"]
    runs = study.runs()[1]
    assert len(runs) == 6 + 6 + 1 + 6 + 1
    assert sorted(run.info.status for run in runs if run.data.tags["kind"] == "trial") == ["FAILED"] + ["FINISHED"] * 5
