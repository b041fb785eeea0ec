"""The commands that take a spec to its results."""

from enum import StrEnum
from typing import Annotated

import typer

from cil_bench.cli.common import FAILED, Overrides, SpecPath, exit_codes, terminal
from cil_bench.run import RunOptions, run_study


class ExecutorName(StrEnum):
    ray = "ray"
    inline = "inline"


def run(
    spec: SpecPath,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="A folder or a URI. Default: runs/<name>.")] = None,
    overrides: Overrides = None,
    executor: Annotated[ExecutorName, typer.Option(help="inline runs in this process.")] = ExecutorName.ray,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Join a Ray cluster: HOST:PORT or auto.")] = None,
    tracking_uri: Annotated[str | None, typer.Option(metavar="URI", help="An MLflow server or store, or none.")] = None,
) -> None:
    """Run whatever is not finished yet, then print the leaderboard."""
    with exit_codes("Interrupted. The same command continues from the last checkpoints."):
        from cil_bench.plan.planner import make_plan

        plan = make_plan(spec, overrides or [])
        board = run_study(plan, RunOptions(out, executor.value, address, tracking_uri), terminal(stderr=True))
        board.print(terminal())
    raise typer.Exit(0 if board.is_complete else FAILED)


def validate(spec: SpecPath, overrides: Overrides = None) -> None:
    """Check a spec and print its plan."""
    with exit_codes():
        from cil_bench.plan.planner import make_plan
        from cil_bench.plan.view import print_plan

        print_plan(make_plan(spec, overrides or []), terminal())
