"""Makes the executor that a run asks for, and imports no other."""

from collections.abc import Callable
from importlib.util import find_spec

from cil_bench.base.errors import InputError
from cil_bench.plan.settings import Plan
from cil_bench.schedule.executors.base import Executor


def make_executor(
    name: str, address: str | None, plan: Plan, say: Callable[[str], None], debugs: bool = False
) -> Executor:
    """Returns the executor `ray` or `inline`. `address` names a Ray cluster to join, and `debugs` means `--pdb`."""
    if name == "inline" or debugs:
        if address:
            flag = "--pdb" if debugs else "--executor inline"
            raise InputError(f"--address names a Ray cluster, which {flag} does not use. Drop one.")
        from cil_bench.schedule.executors.inline import InlineExecutor

        return InlineExecutor(plan, debugs)
    if name != "ray":
        raise InputError(f"there is no executor '{name}'. Choose ray or inline.")
    if not find_spec("ray"):
        raise InputError("Ray is not installed. Install ray[tune], or pass --executor inline.")
    from cil_bench.schedule.executors.ray_environment import prepare_ray_environment

    # Ray reads these variables when it is imported.
    prepare_ray_environment(address)
    from cil_bench.schedule.executors.ray_executor import RayExecutor

    return RayExecutor(plan, address, say)
