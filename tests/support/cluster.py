"""A Ray cluster on loopback, run as a script: a head without CPUs and two nodes, one of which claims two GPUs.

It prints its address, then the process id of each node by its Ray id, and stops when its input closes.
"""

import json
import os
import sys

from cil_bench.schedule.executors.ray_environment import prepare_ray_environment, private_home, scratch_folder

if __name__ == "__main__":
    prepare_ray_environment(None)
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 100 * 2**20, "resources": {"TPU": 0}}
    quick_failure = {"health_check_period_ms": 500, "health_check_failure_threshold": 4}
    with scratch_folder() as scratch, private_home(scratch):
        os.environ["RAY_TMPDIR"] = str(scratch)
        head = {"num_cpus": 0, "num_gpus": 0, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=small | head | {"_system_config": quick_failure})
        try:
            nodes = [
                cluster.add_node(num_cpus=2, num_gpus=2, **small),
                cluster.add_node(num_cpus=1, num_gpus=0, **small),
            ]
            raylets = {node.node_id: node.all_processes["raylet"][0].process.pid for node in nodes}
            os.write(int(sys.argv[1]), (json.dumps([cluster.address, raylets]) + "\n").encode())
            sys.stdin.read()
        finally:
            cluster.shutdown()
