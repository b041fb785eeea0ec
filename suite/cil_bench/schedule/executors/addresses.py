"""The address of a cluster's head, and this machine's on the way there."""

import socket
import time

from cil_bench.errors import InputError


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"the address {address}: write HOST:PORT, and run on a node of the cluster.")
    return host.strip("[]"), int(port)


def own_address_towards(address: str, patience: float) -> str:
    """Ray would retry a wrong address for minutes, and find its own by opening a socket towards a public one."""
    head, deadline = host_and_port(address), time.monotonic() + patience
    while True:
        try:
            with socket.create_connection(head, timeout=5) as connection:
                return connection.getsockname()[0]
        except OSError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.5)
