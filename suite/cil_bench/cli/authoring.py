"""The commands `init`, `list`, `schema` and `check`, which help to write specs and methods."""

from pathlib import Path
from typing import Annotated

import typer

from cil_bench.base.errors import InputError
from cil_bench.cli.common import FAILED, Plugins, catalogue_with, exit_codes, terminal


def init() -> None:
    """Write a starter spec.yaml here, and a schema with which editors complete it."""
    with exit_codes():
        from importlib.resources import files

        from cil_bench.base.files import write_bytes, write_text
        from cil_bench.spec.json_schema import spec_schema

        if Path("spec.yaml").exists():
            raise InputError("there is already a spec.yaml here. Rename it, or use another folder.")
        write_text(Path("spec.schema.json"), spec_schema(catalogue_with(None)))
        write_bytes(Path("spec.yaml"), files("cil_bench.spec").joinpath("starter.yaml").read_bytes())
        typer.echo("Wrote spec.yaml and spec.schema.json. Next: cil-bench run spec.yaml")


def list_catalogue(
    name: Annotated[str | None, typer.Argument(help="A name, or a kind such as recipes, parts or specs.")] = None,
    plugins: Plugins = None,
) -> None:
    """List what can go in a spec, with options and defaults."""
    with exit_codes():
        from cil_bench.commands.listing import print_listing

        print_listing(catalogue_with(plugins), name, terminal())


def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of specs."""
    with exit_codes():
        from cil_bench.spec.json_schema import spec_schema

        typer.echo(spec_schema(catalogue_with(plugins)), nl=False)


def check(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RECIPE...|SPEC]", help="Default: all recipes.")] = None,
    plugins: Plugins = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Open the debugger where a method raises an error.")] = False,
) -> None:
    """Run methods on tiny data, and look for faults in their parts."""
    from cil_bench.commands.check.opened_files import recording_opened_files

    # The recording begins before the plug-ins are imported, since they may read files then.
    with exit_codes(), recording_opened_files() as opened:
        from cil_bench.commands.check.tiny_trials import network_of, tiny_trials

        if not names:
            names = list(catalogue_with(plugins).recipes)
        trials, catalogue = tiny_trials(names, plugins or [])
        # This imports torch, so it waits until the names have been checked.
        from cil_bench.commands.check.examination import examine
        from cil_bench.schedule.executors.post_mortem import PostMortem

        debugger = PostMortem() if pdb else None
        all_passed = True
        for label, trial in trials.items():
            verdict = examine(trial, catalogue, opened, debugger)
            if debugger and debugger.has_quit:
                raise KeyboardInterrupt
            heading = f"{label}: passed"
            if verdict.faults:
                all_passed = False
                heading = f"{label}: FAILED on {network_of(trial)}"
            notes = [f"Note: {note}" for note in verdict.notes]
            typer.echo("\n  ".join([heading, *verdict.faults, *notes]))
    raise typer.Exit(0 if all_passed else FAILED)
