"""Finds the numeric address of a cluster's head, and this machine's own address on the way there."""

import socket
import time
from typing import NamedTuple

from cil_bench.base.errors import InputError


def host_and_port(address: str) -> tuple[str, int]:
    """Splits `HOST:PORT`, and refuses anything else."""
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"the address {address}: write HOST:PORT, and run on a node of the cluster.")
    return host.strip("[]"), int(port)


class Route(NamedTuple):
    """Holds this machine's address and the head's as numbers, so that no process of Ray's asks a name server."""

    own: str
    head: str


def route_to(address: str, patience: float) -> Route:
    """Connects to the head, for up to `patience` seconds, and returns both ends of the connection.

    Ray itself would retry a wrong address for minutes, and find its own by opening a socket towards a public one.
    """
    head = host_and_port(address)
    deadline = time.monotonic() + patience
    while True:
        try:
            with socket.create_connection(head, timeout=5) as connection:
                host, port = connection.getpeername()[:2]
                is_ipv6 = ":" in host
                numeric_head = f"[{host}]:{port}" if is_ipv6 else f"{host}:{port}"
                return Route(own=connection.getsockname()[0], head=numeric_head)
        except OSError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.5)
