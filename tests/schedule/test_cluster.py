"""Two Ray nodes on loopback, with a working folder and a cache of their own."""

import json
import os
import secrets
import select
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import yaml

from support.studies import ROOT, TRIPWIRES, free_port, process, wait_for

# The nodes only claim their GPUs.
ON_THE_CPU = """
from cil_bench.worker import trial_run
trial_run.training_device = lambda use_gpu: torch.device("cpu")
trial_run.peak_gpu_share = lambda: 0.3
"""


@contextmanager
def script(name, **options):
    """One of the support folder's, with the pipe on which it answers. It ends when its input closes."""
    reading, writing = os.pipe()
    command = [sys.executable, ROOT / "tests" / "support" / name, str(writing)]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[writing], text=True, **options) as child,
        os.fdopen(reading) as answers,
    ):
        os.close(writing)
        yield child, answers


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, sandbox):
    elsewhere = tmp_path_factory.mktemp("nodes")
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    # Hiding real GPUs would also rename the claimed ones, so the variable is dropped.
    environment = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    environment |= token | {"CIL_BENCH_CACHE": str(elsewhere / "cache")}
    with (
        script("cluster.py", cwd=elsewhere, env=environment) as (_, announcement),
        script("driver.py", cwd=tmp_path_factory.mktemp("driver"), env=os.environ | token) as (driver, answers),
    ):
        address, raylets = json.loads(announcement.readline())

        def start(study, address=address):
            # Filling the cache here spares the driver importing torch.
            study.trials()
            ask("run", str(study.spec), "--out", str(study.out), "--address", address, "--tracking-uri", "none")

        def ask(*words):
            print(json.dumps(words), file=driver.stdin, flush=True)

        def finish(status=0):
            assert select.select([answers], [], [], 240)[0], "timed out"
            found, output = json.loads(answers.readline())
            assert found == status and "Traceback" not in output, output
            return output

        gpu_node, cache = next(iter(raylets)), elsewhere / "cache"
        about = {"address": address, "raylets": raylets, "gpu_node": gpu_node, "cache": cache, "env": environment}
        yield SimpleNamespace(start=start, ask=ask, finish=finish, **about)


def placed(study, company, pretend=False, **spec):
    folder = study.folder / "placements"
    folder.mkdir()
    # One process cannot import two files of one name.
    code = shutil.copy(TRIPWIRES, study.folder / f"parts_{secrets.token_hex(4)}.py")
    if pretend:
        code.write_text(code.read_text() + ON_THE_CPU)
    parts = {"placement": {"folder": str(folder), "company": company}, "diary": {"folder": str(study.folder)}}
    method = {"use": "lwf", "parts": parts}
    storage = {"storage": str(study.folder.parent / "shared"), "every_seconds": 0}
    study.write(methods=[method], plugins=[code.name], seeds=list(range(company)), checkpoints=storage, **spec)
    return lambda: {int(file.name): file.read_text().split() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("resources", "message"),
    [({"cpus": 3}, "asks for 3 CPUs and 0 GPUs"), ({"cpus": 3, "gpus": 1}, "asks for 3 CPUs and 1 GPUs")],
)
def test_a_request_that_no_one_node_can_meet_is_refused(cluster, study, resources, message):
    cluster.start(study.write(resources=resources))
    assert message in cluster.finish(status=2)


def test_a_node_is_waited_for_as_long_as_the_spec_says(cluster, study):
    cluster.start(study.write(resources={"cpus": 3, "wait_seconds": 0.5}))
    output = cluster.finish(status=2)
    assert "Waiting up to 0.5 seconds for a node with 3 CPUs and 0 GPUs" in output and "wait_seconds" in output


def test_storage_that_the_nodes_cannot_see_is_refused(cluster, study):
    cluster.start(study.write(checkpoints={"storage": "memory://drivers-own"}))
    assert "cannot see memory://drivers-own" in cluster.finish(status=2)


def test_a_wrong_address_is_refused(cluster, study):
    for address, message in [(f"127.0.0.1:{free_port()}", "cannot join"), ("127.0.0.1:port", "write HOST:PORT")]:
        cluster.start(study, address)
        assert message in cluster.finish(status=2)


def test_each_trial_gets_a_gpu_of_its_own_if_it_asks_for_one(cluster, study):
    placements = placed(study, 2, pretend=True, resources={"gpus": 1}, scenario={"tasks": 1})
    cluster.start(study)
    cluster.finish()
    nodes, devices, _ = zip(*placements().values(), strict=True)
    assert set(nodes) == {cluster.gpu_node} and sorted(devices) == ["0", "1"]


def test_packed_trials_share_a_gpu_once_one_of_their_kind_is_measured(cluster, study, twin):
    settings = {"seeds": [0, 1, 2, 3], "scenario": {"tasks": 2}}
    placements = placed(study, 1, pretend=True, resources={"gpus": "pack"})
    study.write(**yaml.safe_load(study.spec.read_text()) | settings)
    cluster.start(study)
    assert "died" not in cluster.finish()
    assert {share for *_, share in placements().values()} == {"1.0", "0.5"}
    assert len((study.folder / "epochs").read_text().split()) == 4 * 2 * 2
    assert study.numbers() == twin.write(methods=["lwf"], **settings).train().numbers()


def test_a_worker_whose_gpu_is_spoiled_is_replaced(cluster, study):
    code = shutil.copy(TRIPWIRES, study.folder / "spoilers.py")
    # It goes first, and only one node has room for two cores.
    methods = [{"use": "lwf", "parts": {"fault": {"kind": "assert"}}}, "finetune", "ncm"]
    storage = {"storage": str(study.folder / "shared"), "share_first_task": False}
    cluster.start(study.write(methods=methods, plugins=[code.name], resources={"cpus": 2}, checkpoints=storage))
    output = cluster.finish(status=1)
    assert "device-side assert" in output and "died" not in output
    assert study.table().status.tolist() == ["failed", "finished", "finished"]


def test_a_study_spreads_over_the_nodes_and_survives_losing_one(cluster, study, twin):
    placements = placed(study, 3, train={"epochs": 3})
    (study.folder / "hold").touch()
    cluster.start(study)
    wait_for((study.out / "plugins.zip").exists)
    next(study.folder.glob("parts_*.py")).unlink()
    wait_for(lambda: len(list(study.folder.glob("waiting-*"))) == 3)
    workers = placements()
    assert {node for node, *_ in workers.values()} == set(cluster.raylets)
    (lost,) = set(cluster.raylets) - {cluster.gpu_node}
    for pid in [cluster.raylets[lost], *(pid for pid, (node, *_) in workers.items() if node == lost)]:
        os.kill(pid, signal.SIGKILL)
    (study.folder / "hold").unlink()
    assert "its worker died (its " in cluster.finish()
    assert (study.folder / "epochs").read_text().split().count("2.1") == 3
    twin.write(methods=["lwf"], seeds=[0, 1, 2], train={"epochs": 3}).train()
    assert study.numbers() == twin.numbers()
    # The nodes had neither the images nor the user's code, and never used the output folder.
    assert list(cluster.cache.glob("images/*.npy")) and list(cluster.cache.glob("plugins/*.zip"))
    assert not (study.out / "checkpoints").exists()


def test_a_node_that_joins_late_is_checked_before_its_first_job(cluster, study, tmp_path):
    other_code = shutil.copytree(ROOT / "methods" / "cil_methods", tmp_path / "other" / "cil_methods")
    (other_code / "edit.py").write_text("edited = True")
    environment = cluster.env | {"PYTHONPATH": f"{other_code.parent}{os.pathsep}{cluster.env['PYTHONPATH']}"}
    placements = placed(study, 1, resources={"cpus": 2})
    study.write(**yaml.safe_load(study.spec.read_text()) | {"seeds": [0, 1]})
    (study.folder / "hold").touch()
    cluster.start(study)
    wait_for(lambda: list(study.folder.glob("waiting-*")))
    with process("node", cluster.address, "--cpus", 3, env=environment) as node:
        try:
            assert "Install the same" in cluster.finish(status=2)
            assert {node for node, *_ in placements().values()} == {cluster.gpu_node}
        finally:
            (study.folder / "hold").unlink()
            node.terminate()
            assert node.wait(60) == 130
