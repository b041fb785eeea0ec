"""The address of a cluster's head, and this machine's on the way there."""

import socket
import time
from typing import NamedTuple

from cil_bench.base.errors import InputError


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"the address {address}: write HOST:PORT, and run on a node of the cluster.")
    return host.strip("[]"), int(port)


class Route(NamedTuple):
    """In numbers, so that no process of Ray's asks a name server."""

    own: str
    head: str


def route_to(address: str, patience: float) -> Route:
    """Ray would retry a wrong address for minutes, and find its own by opening a socket towards a public one."""
    head = host_and_port(address)
    deadline = time.monotonic() + patience
    while True:
        try:
            with socket.create_connection(head, timeout=5) as connection:
                host, port = connection.getpeername()[:2]
                return Route(connection.getsockname()[0], f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        except OSError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.5)
