"""The shipped Slurm script, against stand-ins for Slurm's commands and for cil-bench."""

import os
import signal
import subprocess

import pytest

from support.studies import ROOT, wait_for

RECORDER = """#!/bin/bash
echo "$(basename "$0") $*" >> "$CALLS"
if [[ $1 == run ]]; then
    [[ -n $STATUS ]] && exit "$STATUS"
    trap 'echo interrupted >> "$CALLS"; exit 130' TERM
    echo training >> "$CALLS"
    for _ in {1..600}; do sleep 0.05; done
fi
"""


@pytest.fixture
def job(tmp_path):
    for name in ("cil-bench", "srun", "scontrol"):
        (tmp_path / name).write_text(RECORDER)
        (tmp_path / name).chmod(0o755)
    (calls := tmp_path / "calls").touch()
    slurm = {"SLURM_JOB_ID": "42", "SLURMD_NODENAME": "first", "CALLS": str(calls)}
    environment = os.environ | slurm | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = [ROOT / "deploy" / "slurm.sh", "spec.yaml", "--out", "study"]
    return lambda status: subprocess.Popen(command, env=environment | {"STATUS": status}), calls


def test_near_its_time_limit_the_job_ends_the_run_and_then_requeues_itself(job):
    start, calls = job
    with start("") as script:
        wait_for(lambda: "training" in calls.read_text(), seconds=20)
        script.send_signal(signal.SIGUSR1)
    assert calls.read_text().splitlines()[-2:] == ["interrupted", "scontrol requeue 42"]


@pytest.mark.parametrize("status", [0, 2])
def test_a_run_that_ends_gives_the_job_its_status_and_is_not_requeued(job, status):
    start, calls = job
    assert start(str(status)).wait() == status
    assert "run --address first:7042" in calls.read_text() and "requeue" not in calls.read_text()
