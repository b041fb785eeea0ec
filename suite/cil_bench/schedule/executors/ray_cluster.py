"""Starts a private Ray on loopback or joins a cluster, and checks that it can run the study."""

import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ray

from cil_bench.errors import InputError
from cil_bench.plan.settings import Plan
from cil_bench.schedule.executors.ray_environment import private_home
from cil_bench.store.storage import Storage
from cil_bench.worker.code_version import code_version
from cil_bench.worker.hardware import Hardware, gpu_count, inspect_hardware

Request = dict[str, float]
"""One trial's resources, under Ray's names."""

_QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}


@contextmanager
def connected(address: str | None, scratch: Path) -> Iterator[None]:
    if ray.is_initialized():
        raise InputError("this process is already connected to Ray. Call ray.shutdown() first, or run inline.")
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        if address:
            _join(address)
        else:
            _start(scratch)
        signal.signal(signal.SIGTERM, on_terminate)
        yield
    finally:
        ray.shutdown()


def _start(scratch: Path) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    with private_home(scratch):
        ray.init(
            address="local",
            include_dashboard=False,
            # Ray alone would count every core of a node on which a scheduler gave this job only some.
            num_cpus=cores if cores != os.cpu_count() else None,
            num_gpus=gpu_count(),
            # Looking for a TPU would ask a metadata server.
            resources={"TPU": 0},
            object_store_memory=100 * 2**20,
            _temp_dir=str(scratch / "ray"),
            **_QUIET,
        )


def _join(address: str) -> None:
    try:
        if address != "auto":
            host, _, port = address.rpartition(":")
            if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
                raise InputError(f"--address {address}: write HOST:PORT or auto, and run on a node of the cluster.")
            # Ray would retry a wrong address for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(address=address, **_QUIET)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"--address {address}: cannot join this Ray cluster: {error}") from None


def trial_request(plan: Plan) -> Request:
    """Refuses what no node can meet, which Tune would wait for without end."""
    resources = plan.spec.resources
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = float(any(node.get("GPU") for node in nodes)) if resources.gpus == "auto" else resources.gpus
    request = {"CPU": float(resources.cpus), "GPU": gpus}
    if not fitting_nodes(request):
        offers = "; ".join(sorted({f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in nodes}))
        problem = (
            f"a trial asks for {resources.cpus} CPUs and {gpus:g} GPUs, but the nodes have {offers}. Ask for less."
        )
        raise plan.document.error(("resources",), problem)
    return request


def fitting_nodes(request: Request) -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and _trials_on(node, request)]


def capacity(request: Request) -> int:
    return sum(_trials_on(node, request) for node in fitting_nodes(request))


def cluster_hardware(request: Request) -> Hardware:
    """bfloat16 only if every node that can run a trial is fast at it."""
    found = _on_each_node(request, inspect_hardware, bool(request["GPU"])).values()
    return next((hardware for hardware in found if hardware.precision == "float32"), next(iter(found)))


def check_nodes(request: Request, plan: Plan, storage: Storage) -> None:
    for node, (code, sees_storage) in _on_each_node(request, _node_report, storage.location, storage.lease).items():
        if code != code_version():
            raise InputError(f"node {node} has cil-bench {code}, and this one {code_version()}. Install the same.")
        if not sees_storage:
            problem = f"node {node} cannot see {storage.location}. Name a shared file system or a storage URI."
            raise plan.document.error(("checkpoints", "storage"), problem)


def _node_report(location: str, lease: str) -> tuple[str, bool]:
    return code_version(), Storage(location, lease).is_held()


def _on_each_node(request: Request, function: Any, *arguments: object) -> dict[str, Any]:
    # Holding no resources, so that a busy cluster answers too.
    task = ray.remote(num_cpus=0, max_calls=1)(function)
    pinned = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    calls = {
        f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})": task.options(
            scheduling_strategy=pinned(node["NodeID"], soft=False)
        ).remote(*arguments)
        for node in fitting_nodes(request)
    }
    answers = {}
    for node, call in calls.items():
        try:
            answers[node] = ray.get(call)
        except ray.exceptions.RayError as error:
            problem = str(error).strip().splitlines()[-1]
            raise InputError(f"node {node} cannot run cil-bench {version('cil-bench')}: {problem}") from None
    return answers


def _trials_on(node: dict[str, Any], request: Request) -> int:
    cpus, gpus = node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)
    by_cpu, share = int(cpus // request["CPU"]), request["GPU"]
    if not share:
        return by_cpu
    # A share cannot span two GPUs.
    return min(by_cpu, int(gpus // share) if share >= 1 else int(gpus) * int(1 / share + 1e-9))
