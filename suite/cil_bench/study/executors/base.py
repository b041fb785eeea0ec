"""What runs a study's jobs."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from importlib.util import find_spec
from typing import Self

from cil_bench.errors import InputError
from cil_bench.study.coordinator import Coordinator
from cil_bench.study.hardware import Hardware
from cil_bench.study.jobs import Workspace
from cil_bench.study.plan import Plan
from cil_bench.study.storage import Storage


class Executor(ABC):
    """Starts nothing until it is needed, so a finished study is reported at once."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    @abstractmethod
    def hardware(self) -> Hardware:
        """Where trials will run. Raises InputError if the spec's resources cannot be met."""

    @abstractmethod
    def run(self, coordinator: Coordinator, workspace: Workspace, storage: Storage, inputs: Collection[str]) -> None:
        """Runs the coordinator's jobs until it has no more. `inputs` are the cache entries that they read."""


def make_executor(name: str, address: str | None, plan: Plan) -> Executor:
    if name == "inline":
        if address:
            raise InputError("--address names a Ray cluster, which --executor inline does not use. Drop one.")
        from cil_bench.study.executors.inline import InlineExecutor

        return InlineExecutor(plan)
    if name != "ray":
        raise InputError(f"there is no executor '{name}'. Choose ray or inline.")
    if not find_spec("ray"):
        raise InputError("Ray is not installed. Install ray[tune], or pass --executor inline.")
    from cil_bench.study.executors.ray_environment import prepare_ray_environment

    prepare_ray_environment(address)
    from cil_bench.study.executors.ray_tune import RayExecutor

    return RayExecutor(plan, address)
