"""What the commands share: arguments, the terminal and exit codes."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cil_bench.base.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from cil_bench.spec.catalogue import Catalogue

FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="A YAML spec, or a shipped one's name.")]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="An output folder, or its URI.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in train.epochs=2.")
]
Plugins = Annotated[list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A file of your own parts.")]


def catalogue_with(plugins: list[Path] | None) -> "Catalogue":
    """Returns the catalogue of what is installed, with the user's plug-in files added."""
    from cil_bench.spec.catalogue import Catalogue

    catalogue = Catalogue.installed()
    for plugin in plugins or []:
        catalogue.add_file(plugin.expanduser().resolve())
    return catalogue


def terminal(stderr: bool = False) -> "Console":
    """Returns a console that prints any text as it is, and that does not wrap tables in a pipe or a file."""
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
def exit_codes(when_interrupted: str = "") -> Iterator[None]:
    """Turns a command's expected failures into a message and an exit status, in place of a traceback."""
    # Schedulers pre-empt a job with SIGTERM, which should end it as cleanly as Ctrl-C.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except InputError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
    except BrokenPipeError:
        # The program that reads the output has closed it, as `head` does. Typer then ends quietly.
        raise
    except OSError as error:
        typer.echo(f"error: {error}. Finished work is kept: fix this, and run the same command again.", err=True)
        raise typer.Exit(FAILED) from None
    except KeyboardInterrupt:
        typer.echo(when_interrupted, err=True)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
