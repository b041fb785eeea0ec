"""Finds what a cluster's nodes offer, and whether they can run the study."""

import time
from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import Any

import ray

from cil_bench.base.errors import InputError
from cil_bench.plan.settings import Plan
from cil_bench.schedule.executors.dispatcher import Request
from cil_bench.schedule.executors.ray_environment import restore_home
from cil_bench.store.storage import Storage
from cil_bench.worker.code_version import code_version
from cil_bench.worker.hardware import Hardware, inspect_hardware

Node = dict[str, Any]


def trial_request(plan: Plan, say: Callable[[str], None] | None) -> Request:
    """Returns one trial's resources, and refuses what no node can meet, which Tune would wait for without end.

    Pass `say` only for a cluster, which more nodes may join. It is told when the run waits for one.
    """
    resources = plan.spec.resources
    # Both `auto` and `pack` begin by asking for a whole GPU.
    gpus = 1.0 if isinstance(resources.gpus, str) else resources.gpus
    request = {"CPU": float(resources.cpus), "GPU": gpus}
    if say and resources.wait_seconds and not fitting_nodes(request):
        say(f"Waiting up to {resources.wait_seconds:g} seconds for a node with {_amounts(request)}.")
        _wait_for_node(request, resources.wait_seconds)
    if resources.gpus == "auto" and not any(node["Resources"].get("GPU") for node in live_nodes()):
        request["GPU"] = 0.0
        if say:
            fix = "To wait for one, set resources.gpus: 1 and resources.wait_seconds."
            say(f"No node has a GPU now, so this whole run trains on CPUs. {fix}")
    if not fitting_nodes(request):
        offers = "; ".join(sorted({_amounts(node["Resources"]) for node in live_nodes()}))
        fix = "Ask for less"
        if say:
            fix += ", or give more nodes time to join with resources.wait_seconds"
        problem = f"a trial asks for {_amounts(request)}, but the nodes have {offers}. {fix}."
        raise plan.document.error(("resources",), problem)
    return request


def _amounts(resources: Request) -> str:
    return f"{resources.get('CPU', 0):g} CPUs and {resources.get('GPU', 0):g} GPUs"


def _wait_for_node(request: Request, seconds: float) -> None:
    # It shows an autoscaler what is wanted.
    demand = ray.util.placement_group([request])
    deadline = time.monotonic() + seconds
    try:
        while not fitting_nodes(request) and time.monotonic() < deadline:
            time.sleep(0.2)
    finally:
        ray.util.remove_placement_group(demand)


def live_nodes() -> list[Node]:
    return [node for node in ray.nodes() if node["Alive"]]


def fitting_nodes(request: Request) -> list[Node]:
    """Returns the live nodes that have room for at least one trial with this request."""
    return [node for node in live_nodes() if _trials_on(node, request)]


def cluster_hardware(request: Request) -> Hardware:
    """Returns the cluster's hardware. Its precision is bfloat16 only if every fitting node is fast at that."""
    found = on_each(fitting_nodes(request), inspect_hardware, bool(request["GPU"])).values()
    is_fast = bool(found) and all(hardware.precision == "bfloat16" for hardware in found)
    return Hardware(use_gpu=bool(request["GPU"]), precision="bfloat16" if is_fast else "float32")


class CheckedNodes:
    """Counts a cluster's slots, and checks each node once. Without `storage`, the only node is this machine."""

    def __init__(self, request: Request, plan: Plan, storage: Storage | None) -> None:
        self._request = request
        self._plan = plan
        self._storage = storage
        self._checked: set[str] = set()

    def capacity(self, request: Request) -> int:
        return sum(_trials_on(node, request) for node in live_nodes())

    def check_newcomers(self) -> None:
        """Raises `InputError` for a new node that has other code, or that cannot see the checkpoint storage."""
        storage = self._storage
        if not storage:
            return
        newcomers = [node for node in fitting_nodes(self._request) if node["NodeID"] not in self._checked]
        if newcomers:
            # Waits out an outage, for which no node must be blamed.
            storage.check_lease()
        reports = on_each(newcomers, _node_report, storage.location, storage.lease)
        for node, (code, problem) in reports.items():
            if code != code_version():
                raise InputError(f"node {node} has cil-bench {code}, and this one {code_version()}. Install the same.")
            if problem:
                problem = f"node {node} cannot see {storage.location}. {problem}"
                raise self._plan.document.error(("checkpoints", "storage"), problem)
        self._checked |= {node["NodeID"] for node in newcomers}


def _node_report(location: str, lease: str) -> tuple[str, str | None]:
    """Runs on a node, and returns its code's version and why it cannot see the storage, if it cannot."""
    restore_home()
    try:
        problem = None if Storage(location, lease).is_held() else "Name a shared file system or a URI."
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
    return code_version(), problem


def on_each(nodes: Iterable[Node], function: Any, *arguments: object) -> dict[str, Any]:
    """Calls the function on each node, and returns the answers by the nodes' names. A lost node is left out."""
    # It holds no resources, so that a busy cluster answers too.
    task = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(function)
    pinned = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
    calls = {}
    for node in nodes:
        name = f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})"
        on_that_node = task.options(scheduling_strategy=pinned(node["NodeID"], soft=False))
        calls[name] = on_that_node.remote(*arguments)
    answers = {}
    for name, call in calls.items():
        try:
            answers[name] = ray.get(call)
        except (ray.exceptions.NodeDiedError, ray.exceptions.TaskUnschedulableError):
            continue
        except ray.exceptions.RayError as error:
            problem = str(error).strip().splitlines()[-1]
            raise InputError(f"node {name} cannot run cil-bench {version('cil-bench')}: {problem}") from None
    return answers


def _trials_on(node: Node, request: Request) -> int:
    """Returns how many trials with this request fit on the node at once."""
    cpus = node["Resources"].get("CPU", 0)
    gpus = node["Resources"].get("GPU", 0)
    by_cpu = int(cpus // request["CPU"])
    share = request["GPU"]
    if not share:
        return by_cpu
    # A share below 1 cannot span two GPUs, so each GPU is divided on its own.
    by_gpu = int(gpus // share) if share >= 1 else int(gpus) * int(1 / share + 1e-9)
    return min(by_cpu, by_gpu)
