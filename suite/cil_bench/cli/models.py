"""The commands `predict` and `log-model`, which put a trained model to use."""

from pathlib import Path
from typing import Annotated

import typer

from cil_bench.base.errors import InputError, listed
from cil_bench.cli.common import Folder, Plugins, catalogue_with, exit_codes, terminal

Method = Annotated[str | None, typer.Option(metavar="LABEL", help="Default: the most accurate.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Default: the first.")]
Setting = Annotated[str | None, typer.Option(metavar="NAME", help="Needed if the spec has a matrix.")]


def predict(
    folder: Folder,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")],
    method: Method = None,
    seed: Seed = None,
    setting: Setting = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many classes to print for each image.")] = 1,
    after_task: Annotated[int | None, typer.Option(metavar="N", help="Counted from 1. Default: the last.")] = None,
    plugins: Plugins = None,
) -> None:
    """Print each image's class and score, as CSV."""
    with exit_codes():
        from cil_bench.commands.predict import image_files, predictions_as_csv
        from cil_bench.predicting.find_model import WantedModel, choose_model
        from cil_bench.store.remote_folder import open_folder

        messages = terminal(stderr=True)
        output = terminal().file
        files = image_files(images, lambda text: messages.print(text, soft_wrap=True))
        catalogue = catalogue_with(plugins)
        chosen = choose_model(open_folder(folder), WantedModel(setting, method, seed, after_task), catalogue)
        # This imports torch, so it waits until the arguments have been checked.
        from cil_bench.predicting.predictor import Predictor

        predictor = Predictor(chosen, catalogue)
        if method is None or seed is None:
            messages.print(f"Predicting with {chosen.row.method}, seed {chosen.row.seed}.")
        problems: list[str] = []
        for lines in predictions_as_csv(predictor, files, top, problems):
            print(lines, end="", file=output, flush=True)
        if problems:
            raise InputError(listed(problems))


def log_model(
    folder: Folder,
    method: Method = None,
    seed: Seed = None,
    setting: Setting = None,
    tracking_uri: Annotated[str | None, typer.Option(metavar="URI", help="Default: the folder's own store.")] = None,
    plugins: Plugins = None,
) -> None:
    """Add a trained model to its MLflow run, and print the URI for mlflow.pyfunc.load_model."""
    with exit_codes():
        from cil_bench.predicting.find_model import WantedModel, choose_model
        from cil_bench.predicting.model import TrainedModel
        from cil_bench.store.remote_folder import open_folder
        from cil_bench.tracking.environment import local_uri

        stored = open_folder(folder)
        catalogue = catalogue_with(plugins)
        chosen = choose_model(stored, WantedModel(setting, method, seed), catalogue)
        model = TrainedModel(stored, chosen, catalogue)
        uri = model.log_to_mlflow(tracking_uri)
        store = "" if tracking_uri else f", in the store {local_uri(stored.path)}"
        typer.echo(f"Logged {model.method}, seed {model.seed}{store}", err=True)
        typer.echo(uri)
