"""The commands `leaderboard`, `export`, `ui` and `explain`, which read an output folder."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cil_bench.base.errors import InputError
from cil_bench.cli.common import FAILED, Folder, Plugins, catalogue_with, exit_codes, terminal


class Spread(StrEnum):
    """The values of `--spread`."""

    STD = "std"
    CI95 = "ci95"
    NONE = "none"


class Order(StrEnum):
    """The values of `--order`."""

    RANK = "rank"
    SPEC = "spec"


def leaderboard(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="Output folders.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where leaderboard/ goes.")] = None,
    rank_by: Annotated[str, typer.Option(metavar="METRIC", help="A metric or cost of results.csv.")] = "final_acc",
    plots: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Print the plots of the first N settings.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Save the plots as PDF too.")] = False,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="METRIC,...", help="The paper table's metrics. Default: --rank-by.")
    ] = None,
    percent: Annotated[bool, typer.Option("--percent", help="Percent in the paper table, not fractions.")] = False,
    spread: Annotated[
        Spread, typer.Option(case_sensitive=False, help="What follows ± in the paper table, and what its plots show.")
    ] = Spread.STD,
    order: Annotated[Order, typer.Option(case_sensitive=False, help="The paper table's order of rows.")] = Order.RANK,
    cite: Annotated[bool, typer.Option("--cite", help="Cite each method in table.tex, by the keys of `cite`.")] = False,
) -> None:
    """Rebuild the leaderboard, and the table for a paper, from stored results."""
    with exit_codes():
        from cil_bench.report.rebuild import rebuild_leaderboard
        from cil_bench.report.study_report import Presentation
        from cil_leaderboard import PaperStyle

        # `--columns` may be repeated, and each may hold several names.
        names = ",".join(columns or []).split(",")
        metrics = [name.strip().lower() for name in names if name.strip()]
        style = PaperStyle(metrics, percent, spread.value, order.value, cite)
        board = rebuild_leaderboard(folders, out, Presentation(rank_by.lower(), plots, pdf, style))
        board.print(terminal())
        place = f"{str(out or folders[0]).rstrip('/')}/leaderboard"
        typer.echo(f"\nThe page is {place}/index.html. The table for a paper is {place}/table.tex, .md and .html.")


def export(
    folder: Folder,
    tracking_uri: Annotated[str, typer.Option(metavar="URI", help="An MLflow server or store.")],
) -> None:
    """Copy stored results into another MLflow server, without the spec or the data."""
    with exit_codes():
        from cil_bench.store.remote_folder import open_folder
        from cil_bench.tracking.export import export_study, link_to

        experiment_id = export_study(open_folder(folder), tracking_uri, terminal(stderr=True).print)
    if experiment_id is None:
        raise typer.Exit(FAILED)
    link = link_to(tracking_uri, experiment_id)
    typer.echo(f"The runs are at {link}" if link else f"The runs are in the experiment with the id {experiment_id}.")


def ui(
    folder: Folder,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 5000, or any free one.")] = None,
) -> None:
    """Serve the MLflow UI on loopback until Ctrl-C."""
    with exit_codes():
        from cil_bench.tracking.ui import serve_ui

        serve_ui(folder, port, lambda link: typer.echo(f"The runs are at {link}"), terminal(stderr=True).print)


def explain(
    folder: Folder,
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
    with exit_codes():
        from cil_bench.commands.explain.find_model import choose
        from cil_bench.predicting.find_model import WantedModel

        image = image.expanduser()
        out = out.expanduser()
        if not image.is_file():
            raise InputError(f"there is no image file {image}.")
        is_picture = out.suffix.lower() in (".png", ".pdf", ".svg")
        if not is_picture or out.is_dir() or out.resolve() == image.resolve():
            raise InputError(f"--out {out}: name a .png, .pdf or .svg file, other than the image itself.")
        catalogue = catalogue_with(plugins)
        chosen = choose(folder, WantedModel(setting, method, seed, after_task=step), catalogue)
        # These import torch, so they wait until the arguments have been checked.
        from cil_bench.commands.explain import reasons, views

        explanation = reasons.explain(chosen, catalogue, image, class_name, top)
        views.print_explanation(explanation, terminal())
        views.draw_explanation(explanation, out)
        typer.echo(f"The picture is in {out}")


def object_parts(
    folder: Folder,
    root: Annotated[Path, typer.Argument(metavar="CUB", help="The folder of CUB-200-2011, with its parts/.")],
    method: Annotated[str | None, typer.Option(metavar="LABEL", help="Default: all with prototypes.")] = None,
    step: Annotated[int | None, typer.Option(min=1, metavar="N", help="After this task. Default: the last.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: all.")] = None,
    setting: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if the spec has a matrix.")] = None,
    plugins: Plugins = None,
) -> None:
    """Print the consistency, stability and purity of prototypes, as CSV."""
    with exit_codes():
        from cil_bench.commands.object_parts.study import measure_study
        from cil_bench.predicting.find_model import WantedModel
        from cil_leaderboard.tables.escaping import to_csv

        wanted = WantedModel(setting, method, seed, after_task=step)
        table = measure_study(folder, root.expanduser(), wanted, catalogue_with(plugins), terminal(stderr=True).print)
        typer.echo(to_csv(table.round(4)), nl=False)
