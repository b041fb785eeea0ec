"""Runs `ray start` for a node whose address is known. Ray's own would look for it by way of a public address."""

import sys

from ray._private import ray_constants, services
from ray.scripts.scripts import start

if __name__ == "__main__":
    own_address, *arguments = sys.argv[1:]
    # This holds here alone. The node's other processes inherit the variable that keeps them from looking.
    ray_constants.ENABLE_RAY_CLUSTER = True
    services.node_ip_address_from_perspective = lambda _=None: own_address
    start([f"--node-ip-address={own_address}", *arguments])
