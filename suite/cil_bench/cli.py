"""The commands. Heavy imports stay inside them, so that `--help` and `validate` are quick."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cil_bench.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from cil_bench.spec.catalogue import Catalogue

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Benchmark class-incremental learning: one YAML spec in, a leaderboard out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="A YAML spec, or a shipped one's name.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in train.epochs=2.")
]
Plugins = Annotated[list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A file of your own parts.")]


class ExecutorName(StrEnum):
    ray = "ray"
    inline = "inline"


@app.command()
def run(
    spec: SpecPath,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The output folder. Default: runs/<name>.")] = None,
    overrides: Overrides = None,
    executor: Annotated[ExecutorName, typer.Option(help="inline runs in this process.")] = ExecutorName.ray,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Join a Ray cluster: HOST:PORT or auto.")] = None,
    tracking_uri: Annotated[str | None, typer.Option(metavar="URI", help="An MLflow server or store, or none.")] = None,
) -> None:
    """Run whatever is not finished yet, then print the leaderboard."""
    with _exit_codes("Interrupted. The same command continues from the last checkpoints."):
        from cil_bench.study.plan import make_plan

        plan = make_plan(spec, overrides or [])
        from cil_bench.study.run import RunOptions, default_folder, run_study

        out = out or default_folder(plan)
        board = run_study(plan, RunOptions(out, executor.value, address, tracking_uri), _console(stderr=True))
        board.print(_console())
    raise typer.Exit(0 if board.is_complete else FAILED)


@app.command()
def validate(spec: SpecPath, overrides: Overrides = None) -> None:
    """Check a spec and print its plan."""
    with _exit_codes():
        from cil_bench.study.plan import make_plan
        from cil_bench.study.plan_view import print_plan

        print_plan(make_plan(spec, overrides or []), _console())


@app.command()
def leaderboard(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Output folders.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where leaderboard/ goes.")] = None,
    rank_by: Annotated[str, typer.Option(metavar="METRIC", help="A metric or cost of results.csv.")] = "final_acc",
    plots: Annotated[int | None, typer.Option(min=0, metavar="N", help="Draw the plots of the first N tables.")] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Save the plots as PDF too.")] = False,
) -> None:
    """Rebuild the leaderboard from stored results."""
    with _exit_codes():
        from cil_bench.study.rebuild import rebuild_leaderboard
        from cil_bench.study.reports import Presentation

        rebuild_leaderboard(folders, out, Presentation(rank_by.lower(), plots, pdf)).print(_console())


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")],
    tracking_uri: Annotated[str, typer.Option(metavar="URI", help="An MLflow server or store.")],
) -> None:
    """Copy stored results into another MLflow server, without the spec or the data."""
    with _exit_codes():
        from cil_bench.study.folder import OutputFolder
        from cil_bench.study.tracking.export import export_study

        is_complete = export_study(OutputFolder(folder), tracking_uri, _console(stderr=True).print)
    raise typer.Exit(0 if is_complete else FAILED)


@app.command()
def ui(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")],
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 5000, or any free one.")] = None,
) -> None:
    """Serve the MLflow UI on loopback until Ctrl-C."""
    with _exit_codes():
        from cil_bench.study.tracking.ui import serve_ui

        serve_ui(folder, port, lambda link: typer.echo(f"The runs are at {link}"), _console(stderr=True).print)


@app.command()
def explain(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder.")],
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="Any image file.")],
    method: Annotated[str | None, typer.Option(metavar="LABEL", help="Default: the first with prototypes.")] = None,
    step: Annotated[int | None, typer.Option(min=1, metavar="N", help="After this task. Default: the last.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: the first.")] = None,
    setting: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if the spec has a matrix.")] = None,
    class_name: Annotated[str | None, typer.Option("--class", metavar="NAME", help="Default: the predicted.")] = None,
    top: Annotated[int, typer.Option(min=1, max=50, metavar="N", help="How many prototypes to show.")] = 5,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png, .pdf or .svg file.")] = Path("explanation.png"),
    plugins: Plugins = None,
) -> None:
    """Draw a prototype model's reasons for an image."""
    with _exit_codes():
        from cil_bench.explaining.choice import Wanted, choose

        image, out = image.expanduser(), out.expanduser()
        if not image.is_file():
            raise InputError(f"there is no image file {image}.")
        if out.suffix.lower() not in (".png", ".pdf", ".svg") or out.is_dir() or out.resolve() == image.resolve():
            raise InputError(f"--out {out}: name a .png, .pdf or .svg file, other than the image itself.")
        catalogue = _catalogue(plugins)
        chosen = choose(folder, Wanted(setting, method, seed, step), catalogue)
        from cil_bench.explaining import reasons, views

        explanation = reasons.explain(chosen, catalogue, image, class_name, top)
        views.print_explanation(explanation, _console())
        views.draw_explanation(explanation, out)
        typer.echo(f"The picture is in {out}")


@app.command()
def init() -> None:
    """Write a starter spec.yaml here, and a schema with which editors complete it."""
    with _exit_codes():
        from importlib.resources import files

        from cil_bench.files import write_bytes, write_text
        from cil_bench.spec.json_schema import spec_schema

        if Path("spec.yaml").exists():
            raise InputError("there is already a spec.yaml here. Rename it, or use another folder.")
        write_text(Path("spec.schema.json"), spec_schema(_catalogue(None)))
        write_bytes(Path("spec.yaml"), files("cil_bench.spec").joinpath("starter.yaml").read_bytes())
        typer.echo("Wrote spec.yaml and spec.schema.json. Next: cil-bench run spec.yaml")


@app.command("list")
def list_offers(
    name: Annotated[str | None, typer.Argument(help="A name, or a kind such as recipes, parts or specs.")] = None,
    plugins: Plugins = None,
) -> None:
    """List what can go in a spec, with options and defaults."""
    with _exit_codes():
        from cil_bench.spec.listing import print_listing

        print_listing(_catalogue(plugins), name, _console())


@app.command()
def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of specs."""
    with _exit_codes():
        from cil_bench.spec.json_schema import spec_schema

        typer.echo(spec_schema(_catalogue(plugins)), nl=False)


@app.command()
def check(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RECIPE...|SPEC]", help="Default: all recipes.")] = None,
    plugins: Plugins = None,
) -> None:
    """Run methods on tiny data, and look for faults in their parts."""
    with _exit_codes():
        from cil_bench.diagnosis.subjects import tiny_trials

        trials, catalogue = tiny_trials(names or list(_catalogue(plugins).recipes), plugins or [])
        from cil_bench.diagnosis.examination import examine

        all_passed = True
        for label, trial in trials.items():
            faults = examine(trial, catalogue)
            all_passed &= not faults
            typer.echo("\n  ".join([f"{label}: {'FAILED' if faults else 'passed'}", *faults]))
    raise typer.Exit(0 if all_passed else FAILED)


def _catalogue(plugins: list[Path] | None) -> "Catalogue":
    from cil_bench.spec.catalogue import Catalogue

    catalogue = Catalogue.installed()
    for plugin in plugins or []:
        catalogue.add_file(plugin.expanduser().resolve())
    return catalogue


def _console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="replace")
    # Labels and class names are the user's text, not markup.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


@contextmanager
def _exit_codes(when_interrupted: str = "") -> Iterator[None]:
    # Schedulers pre-empt a job with SIGTERM, which should end it as cleanly as Ctrl-C.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except InputError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
    except OSError as error:
        typer.echo(f"error: {error}. Finished work is kept: fix this, and run the same command again.", err=True)
        raise typer.Exit(FAILED) from None
    except KeyboardInterrupt:
        typer.echo(when_interrupted, err=True)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
