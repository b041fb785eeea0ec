"""What the driver does around Ray, without starting it."""

import os
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from cil_bench.schedule.executors.dispatcher import Dispatcher
from cil_bench.schedule.executors.packing import Packing
from cil_bench.store.records import Failure
from cil_bench.store.spec_files import make_plan
from cil_bench.worker.jobs import Event, Job
from support.studies import cli, free_port

WHOLE_GPU = {"CPU": 1.0, "GPU": 1.0}
OUT_OF_MEMORY = {"event": Event(failure=Failure(cause="out of memory"), is_out_of_gpu_memory=True).model_dump_json()}


@pytest.mark.parametrize(
    ("peak", "share"), [(0.01, 0.125), (0.08, 0.125), (0.09, 0.25), (0.3, 0.5), (0.34, 1), (0.9, 1)]
)
def test_a_share_leaves_half_as_much_again_as_was_measured(study, peak, share):
    methods = ["lwf", "ewc", {"use": "lwf", "label": "larger batches", "train": {"batch_size": 16}}]
    measured, alike, unlike = study.write(methods=methods).trials()
    packing = Packing()
    packing.measured(measured, peak)
    assert (packing.share(alike), packing.share(unlike)) == (share, None)


def test_a_packed_trial_that_runs_out_of_memory_gets_twice_the_share_and_fails_only_on_a_whole_gpu(study):
    job, packing = Job(trial=study.trials()[0], tasks=3), Packing()
    packing.measured(job.trial, 0.1)
    coordinator = Mock(take=lambda: job)
    dispatcher = Dispatcher(coordinator, Mock(), WHOLE_GPU, Mock(capacity=lambda request: 4), packing)
    for share in (0.25, 0.5, 1):
        assert not coordinator.report.called and dispatcher.next_config("trial")["request"]["GPU"] == share
        dispatcher.on_result("trial", OUT_OF_MEMORY)
        dispatcher.on_end("trial")
    dispatcher.finish()
    assert (coordinator.put_back.call_count, coordinator.report.call_count, coordinator.close.call_count) == (2, 1, 1)


def test_auto_says_that_a_cluster_without_a_gpu_trains_on_cpus(study, monkeypatch):
    from cil_bench.schedule.executors import ray_nodes

    nodes, said = [{"Alive": True, "Resources": {"CPU": 4}}], []
    monkeypatch.setattr(ray_nodes, "ray", SimpleNamespace(nodes=lambda: nodes))
    plan = make_plan(study.write(resources={"gpus": "auto", "wait_seconds": 60}).spec)
    monkeypatch.setattr(ray_nodes, "_wait_for_node", lambda *_: None)
    assert ray_nodes.trial_request(plan, said.append)["GPU"] == 0 and "trains on CPUs" in said[-1]
    joining = {"Alive": True, "Resources": {"CPU": 4, "GPU": 1}}
    monkeypatch.setattr(ray_nodes, "_wait_for_node", lambda *_: nodes.append(joining))
    assert ray_nodes.trial_request(plan, said.append)["GPU"] == 1 and "Waiting" in said[-1]


def test_ray_starts_many_trials_at_once_and_ignores_uv():
    script = """
from cil_bench.schedule.executors.ray_environment import prepare_ray_environment
prepare_ray_environment(None)
from ray._private import ray_constants
from ray.tune.execution.tune_controller import _get_max_pending_trials
from ray.tune.search import SearchGenerator, Searcher
print(ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV, _get_max_pending_trials(SearchGenerator(Searcher())) > 1000)"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "TUNE_"))}
    assert subprocess.check_output([sys.executable, "-c", script], env=clean, text=True).split() == ["False", "True"]


def test_a_node_needs_a_token_and_an_address(monkeypatch):
    monkeypatch.delenv("RAY_AUTH_TOKEN", raising=False)
    assert "Set RAY_AUTH_TOKEN" in cli("node", f"127.0.0.1:{free_port()}", "--head", status=2)
    assert "write HOST:PORT" in cli("node", "127.0.0.1", status=2)
