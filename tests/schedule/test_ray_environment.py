"""What Ray is told before it starts, on each system. No test here starts it."""

import os
import socket
import sys

import pytest

from cil_bench.base.errors import InputError
from cil_bench.schedule.executors.ray_environment import prepare_ray_environment


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if not k.startswith("RAY_")})


def test_auto_joins_by_the_route_to_the_head_and_never_lets_ray_look_for_its_address(monkeypatch):
    prepare_ray_environment("auto")
    assert (os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"], os.environ["RAY_worker_niceness"]) == ("0", "0")  # noqa: SIM112
    from cil_bench.schedule.executors import ray_cluster

    asked = {}
    monkeypatch.setattr(ray_cluster.ray, "init", lambda **options: asked.update(options))
    with socket.create_server(("127.0.0.1", 0)) as head:
        address = os.environ["RAY_ADDRESS"] = f"127.0.0.1:{head.getsockname()[1]}"
        ray_cluster._join("auto", patience=0)
    assert (asked["address"], asked["_node_ip_address"]) == (address, "127.0.0.1")


def test_ray_is_refused_on_windows_with_the_way_round(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(InputError, match="--executor inline"):
        prepare_ray_environment(None)
