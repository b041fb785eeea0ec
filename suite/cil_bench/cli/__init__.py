"""The command line: each command's flags, and what it prints. The work is done in `commands/` and the layers below.

A command's docstring is its text in `--help`. Slow imports stay inside the commands, so that `--help` and `validate`
are quick.
"""

import typer

from cil_bench.cli import authoring, caches, machines, models, results, running

app = typer.Typer(
    help="Benchmark class-incremental learning: one YAML spec in, a leaderboard out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(running.run)
app.command()(running.validate)
app.command()(running.estimate)
app.command()(running.status)
app.command()(results.leaderboard)
app.command()(results.export)
app.command()(results.ui)
app.command()(results.explain)
app.command()(results.object_parts)
app.command()(models.predict)
app.command()(models.log_model)
app.command()(running.cite)
app.command()(authoring.init)
app.command("list")(authoring.list_catalogue)
app.command()(authoring.schema)
app.command()(authoring.check)
app.command()(caches.cache)
app.command()(machines.doctor)
app.command()(machines.node)
