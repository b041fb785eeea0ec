"""The commands `node` and `doctor`, which concern machines and no one study."""

from typing import Annotated

import typer

from cil_bench.cli.common import FAILED, exit_codes


def node(
    address: Annotated[str, typer.Argument(metavar="HOST:PORT", help="Where the cluster's head listens.")],
    head: Annotated[bool, typer.Option("--head", help="This machine is the head.")] = False,
    cpus: Annotated[int | None, typer.Option(min=0, metavar="N", help="For trials. Default: all.")] = None,
) -> None:
    """Run a node of a Ray cluster until Ctrl-C."""
    with exit_codes():
        from cil_bench.schedule.executors.node import serve_node

        serve_node(address, head, cpus, typer.echo)


def doctor(
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Try every node: HOST:PORT or auto.")] = None,
) -> None:
    """Check that this machine trains correctly, and say which precision is fastest."""
    with exit_codes():
        from cil_bench.commands.doctor.machines import checkups

        found = checkups(address)
        typer.echo("\n\n".join(checkup.text(machine) for machine, checkup in found.items()))
    if any(checkup.faults for checkup in found.values()):
        raise typer.Exit(FAILED)
