"""The commands `run`, `validate`, `estimate`, `status` and `cite`, which follow a study from its spec to its paper."""

import json
import shlex
import shutil
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cil_bench.cli.common import FAILED, Folder, Overrides, SpecPath, exit_codes, terminal


class ExecutorName(StrEnum):
    """The values of `--executor`."""

    ray = "ray"
    inline = "inline"


class Keep(StrEnum):
    """The values of `--keep`."""

    tasks = "tasks"
    last = "last"


Executor = Annotated[ExecutorName, typer.Option(help="inline runs in this process.")]
Kept = Annotated[Keep, typer.Option(help="The checkpoints to keep: each task's, or a trial's last.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Train only method=LABEL, seed=N or setting=NAME. The tables stay whole."),
]

_INTERRUPTED = "Interrupted. The same command continues from the last checkpoints."
_INTERRUPTED_AGAIN = "Interrupted. Leave out --again to finish the trials that had begun. The others are as they were."


def run(
    spec: SpecPath,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="A folder or a URI. Default: runs/<name>.")] = None,
    overrides: Overrides = None,
    executor: Executor = ExecutorName.ray,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Join a Ray cluster: HOST:PORT or auto.")] = None,
    tracking_uri: Annotated[str | None, typer.Option(metavar="URI", help="An MLflow server or store, or none.")] = None,
    keep: Kept = Keep.tasks,
    only: Only = None,
    again: Annotated[bool, typer.Option("--again", help="Train the chosen trials anew, even if finished.")] = False,
    pdb: Annotated[bool, typer.Option("--pdb", help="Run inline, and open the debugger where a trial fails.")] = False,
) -> None:
    """Run whatever is not finished yet, then print the leaderboard."""
    with exit_codes(_INTERRUPTED_AGAIN if again else _INTERRUPTED):
        from cil_bench.commands.run.study import RunOptions, has_finished, run_study
        from cil_bench.schedule.selection import Selection
        from cil_bench.store.folder import default_folder
        from cil_bench.store.spec_files import make_plan

        plan = make_plan(spec, overrides or [])
        selection = Selection.parse(plan, only or [], again)
        options = RunOptions(out, executor.value, address, tracking_uri, keep.value, selection, pdb)
        board = run_study(plan, options, terminal(stderr=True))
        board.print(terminal(), has_warned=True)
        folder = shlex.quote(out or str(default_folder(plan.spec.name)))
        typer.echo(f"\nNext: {_next_command(folder, board.is_complete, tracking_uri is None)}", err=True)
    raise typer.Exit(0 if has_finished(selection, board) else FAILED)


def _next_command(folder: str, is_complete: bool, has_own_store: bool) -> str:
    """Returns the commands to suggest after a run, written so that they can be pasted into the user's shell."""
    # The program may not be on the PATH, as after scripts/quickstart, which activates no environment.
    is_called_by_path = Path(sys.argv[0]).name == "cil-bench" and not shutil.which("cil-bench")
    program = shlex.quote(sys.argv[0]) if is_called_by_path else "cil-bench"
    if not is_complete:
        return f"{program} status {folder}   # says what failed or waits, and why"
    predict = f"{program} predict {folder} IMAGE   # names the class of an image of yours"
    if not has_own_store:
        return predict
    return f"{program} ui {folder}   # shows every run in MLflow\nThen: {predict}"


def validate(spec: SpecPath, overrides: Overrides = None) -> None:
    """Check a spec and print its plan."""
    with exit_codes():
        from cil_bench.commands.validate import print_plan
        from cil_bench.store.spec_files import make_plan

        print_plan(make_plan(spec, overrides or []), terminal())


def estimate(
    spec: SpecPath,
    overrides: Overrides = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Count only what this output folder lacks.")] = None,
    executor: Executor = ExecutorName.ray,
    keep: Kept = Keep.tasks,
    as_json: Json = False,
) -> None:
    """Time a few steps of each method, and print the time, memory and disk that the study needs here."""
    with exit_codes():
        from cil_bench.commands.estimate.study import estimate_study
        from cil_bench.commands.estimate.view import print_estimate
        from cil_bench.store.spec_files import make_plan

        plan = make_plan(spec, overrides or [])
        found = estimate_study(plan, out, executor == "inline", keep == "tasks", terminal(stderr=True))
        if as_json:
            typer.echo(json.dumps(asdict(found), indent=1))
        else:
            print_estimate(found, terminal())
    raise typer.Exit(FAILED if any(method.error for method in found.methods) else 0)


def status(folder: Folder, as_json: Json = False) -> None:
    """Show what is finished, running, waiting or failed, during a run or after it."""
    with exit_codes():
        from cil_bench.commands.status import print_status, study_status
        from cil_bench.store.remote_folder import open_folder

        found = study_status(open_folder(folder))
        if as_json:
            typer.echo(json.dumps(asdict(found), indent=1))
        else:
            print_status(found, terminal())


def cite(
    spec: Annotated[Path, typer.Argument(metavar="SPEC", help="A spec, a shipped one's name, or an output folder.")],
    overrides: Overrides = None,
) -> None:
    """Print BibTeX for the methods, data and weights that a study uses."""
    with exit_codes():
        from cil_bench.commands.cite.study import bibliography
        from cil_bench.store.spec_files import make_plan

        resolved = spec / "resolved-spec.yaml"
        if resolved.is_file():
            spec = resolved
        plan = make_plan(spec, overrides or [])
        terminal().file.write(bibliography(plan))
