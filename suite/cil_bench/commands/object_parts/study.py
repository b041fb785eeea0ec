"""Measures every finished model with prototypes in an output folder."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from cil_bench.base.errors import InputError
from cil_bench.commands.explain.find_model import may_have_prototypes
from cil_bench.data.sources import open_source
from cil_bench.data.sources.published.cub200 import Cub200
from cil_bench.predicting.find_model import WantedModel, matching_rows, model_after_task, recorded_rows
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.schema import Dataset
from cil_bench.store.remote_folder import open_folder

_CUB = "cub200"


def measure_study(
    path: str | Path, root: Path, wanted: WantedModel, catalogue: Catalogue, say: Callable[[str], None]
) -> pd.DataFrame:
    """Returns a line for each method and seed, by default after its last task. `root` is a copy of CUB."""
    folder = open_folder(path)
    recorded = recorded_rows(folder, matching_rows(folder, wanted, catalogue))
    finished = [
        each for each in recorded if each.record.is_finished and may_have_prototypes(each.record.trial, catalogue)
    ]
    if not finished:
        raise InputError("no such method with prototypes has finished. Use `head: protopnet_plus`.")
    if other := next((row.dataset for row, _ in finished if not row.dataset.startswith(_CUB)), None):
        raise InputError(f"this study is on {other}, and only {_CUB} has the locations of its objects' parts.")
    if not root.is_dir():
        raise InputError(f"there is no folder {root}. Name the one that holds CUB_200_2011.")
    models = [model_after_task(folder, each, wanted.after_task, catalogue) for each in finished]
    # These import torch, so they wait until the arguments have been checked.
    from cil_bench.commands.object_parts.locations import LocatedImages
    from cil_bench.commands.object_parts.measuring import measure

    located = {}
    lines = []
    for number, chosen in enumerate(models, 1):
        row = chosen.row
        if row.dataset not in located:
            source = open_source(Dataset(name=_CUB, root=str(root), crop="uncropped" not in row.dataset), {})
            if not isinstance(source, Cub200):
                raise InputError(f"{root} does not hold {Cub200.contents}.")
            located[row.dataset] = LocatedImages(source)
        say(f"[{number}/{len(models)}] {row.method}, seed {row.seed}")
        measures = measure(chosen, catalogue, located[row.dataset])
        lines.append({"setting": row.setting, "method": row.method, "seed": row.seed} | measures)
    return pd.DataFrame(lines)
