"""Starts a private Ray on loopback, or joins a cluster."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ray
from ray._private.services import get_ray_address_from_environment

from cil_bench.base.errors import InputError
from cil_bench.schedule.executors.addresses import route_to
from cil_bench.schedule.executors.ray_environment import private_home, usable_cores
from cil_bench.worker.hardware import gpu_count

_QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}


@contextmanager
def connected(address: str | None, scratch: Path, patience: float = 0) -> Iterator[None]:
    """Joins the cluster at `address`, waiting up to `patience` seconds for it. Without one, it starts a private Ray."""
    if ray.is_initialized():
        raise InputError("this process is already connected to Ray. Call ray.shutdown() first, or run inline.")
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        if address:
            _join(address, patience)
        else:
            _start(scratch)
        # Ray installs a handler of its own, which would abort without marking the files incomplete.
        signal.signal(signal.SIGTERM, on_terminate)
        yield
    finally:
        ray.shutdown()


def _start(scratch: Path) -> None:
    with private_home(scratch):
        ray.init(
            address="local",
            include_dashboard=False,
            num_cpus=usable_cores(),
            num_gpus=gpu_count(),
            # Looking for a TPU would ask a metadata server.
            resources={"TPU": 0},
            object_store_memory=100 * 2**20,
            _temp_dir=str(scratch / "ray"),
            **_QUIET,
        )


def _join(address: str, patience: float) -> None:
    try:
        # For `auto`, Ray reads RAY_ADDRESS, its own files and this machine's processes, and contacts nobody.
        head = get_ray_address_from_environment(address, None) if address == "auto" else address
        route = route_to(head, patience)
        ray.init(address=route.head, _node_ip_address=route.own, **_QUIET)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"--address {address}: cannot join this Ray cluster: {error}") from None
