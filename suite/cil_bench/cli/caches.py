"""The command `cache`, for the files that all studies on a machine share."""

from typing import Annotated

import typer

from cil_bench.cli.common import exit_codes, terminal


def cache(
    clear: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Delete this, or all. No result is lost.")
    ] = None,
) -> None:
    """Show what the caches hold, or clear them."""
    with exit_codes():
        from rich.filesize import decimal
        from rich.table import Column, Table

        from cil_bench.base.files import cache_folder
        from cil_bench.store.cache import contents

        if clear:
            typer.echo(f"Freed {decimal(contents.clear(clear))}.")
        table = Table("Name", Column("Size", justify="right"), "Holds", box=None, pad_edge=False)
        for section in contents.cache_sections():
            table.add_row(section.name, decimal(section.bytes), section.description)
        typer.echo(f"The cache is {cache_folder()}")
        terminal().print(table)
