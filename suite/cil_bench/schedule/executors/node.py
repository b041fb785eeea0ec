"""Runs one node of a Ray cluster in the foreground, without Ray's requests to cloud metadata addresses."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.schedule.executors.addresses import Route, host_and_port, route_to
from cil_bench.schedule.executors.ray_environment import (
    prepare_ray_environment,
    private_home,
    scratch_folder,
    usable_cores,
)
from cil_bench.worker.hardware import gpu_count, refuse_unusable_gpu

_PATIENCE_FOR_THE_HEAD = 300.0


def serve_node(address: str, is_head: bool, cpus: int | None, say: Callable[[str], None]) -> None:
    """Runs the head at `address`, or a node that joins it, until it is interrupted or the cluster ends."""
    host, port = host_and_port(address)
    if not os.environ.get("RAY_AUTH_TOKEN"):
        how = "Set RAY_AUTH_TOKEN to the same secret, such as `openssl rand -hex 32` gives, for all nodes and the run."
        raise InputError(f"whoever can reach a node without a token can run code on it. {how}")
    gpus = gpu_count()
    if not gpus and cpus != 0:
        refuse_unusable_gpu()
    try:
        if is_head:
            route = Route(own=_listening_address(host, port), head=address)
        else:
            route = route_to(address, _PATIENCE_FOR_THE_HEAD)
    except OSError as error:
        raise InputError(f"cannot {'listen on' if is_head else 'reach'} {address}: {error}") from None
    prepare_ray_environment(address)
    # Trials resume from their checkpoints, so none is waited for.
    os.environ["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"] = "0"
    cpus = usable_cores() if cpus is None else cpus
    options: dict[str, object] = {"num-cpus": cpus, "num-gpus": gpus, "object-store-memory": 100 * 2**20}
    # Looking for a TPU would ask a metadata server.
    options |= {"resources": json.dumps({"TPU": 0})}
    options |= {"port": port, "include-dashboard": "false"} if is_head else {"address": route.head}
    with scratch_folder() as scratch, private_home(scratch):
        options["temp-dir"] = str(scratch / "ray")
        flags = ["--block", "--head"] if is_head else ["--block"]
        flags += [f"--{name}={value}" for name, value in options.items() if value is not None]
        say(f"{route.own} is the head, at {address}." if is_head else f"{route.own} joins {address}.")
        _run_ray([route.own, *flags], scratch / "log")


def _listening_address(host: str, port: int) -> str:
    """Returns the numeric address of `host`, after making sure that this machine can listen there."""
    family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    with socket.create_server(place, family=family) as server:
        return server.getsockname()[0]


def _run_ray(arguments: list[str], log: Path) -> None:
    """Runs `ray start` in a child process. That should never end, so its end is reported as an error."""
    with log.open("w") as output:
        command = [sys.executable, "-m", "cil_bench.schedule.executors.ray_start", *arguments]
        child = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        child.wait()
    finally:
        child.terminate()
        child.wait()
    raise InputError(f"this node has stopped. Ray's last words:\n{log.read_text().strip()[-600:]}")
