"""`cil-bench predict`: from files and folders of images to lines of CSV."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cil_bench.base.errors import InputError
from cil_bench.base.warnings import Caution, counted
from cil_bench.data.sources.folder import images_under

if TYPE_CHECKING:
    from cil_bench.predicting.model import TrainedModel

_IMAGES_AT_ONCE = 256


def image_files(paths: Sequence[Path], say: Callable[[str], None]) -> list[str]:
    """A folder stands for the images in it, at any depth."""
    files: list[str] = []
    skipped: list[str] = []
    for path in map(Path.expanduser, paths):
        if not path.exists():
            raise InputError(f"there is no image file or folder {path}.")
        if not (found := list(images_under(path, skipped)) if path.is_dir() else [str(path)]):
            raise InputError(f"{path} holds no images that can be read.")
        files += found
    if skipped:
        left_out = f"Left out, as in a format that is not read: {counted(len(skipped), 'file')}."
        say(f"Warning: {Caution(left_out, skipped)}")
    return files


def csv_pieces(model: "TrainedModel", files: Sequence[str], top: int, problems: list[str]) -> Iterator[str]:
    """A file that cannot be read is named in `problems`, and does not hold up the others."""
    import numpy as np
    import pandas as pd

    from cil_bench.predicting.pixels import framed_pixels
    from cil_leaderboard import to_csv

    yield "image,class,score\n"
    size = min(model._predictor.batch_size, _IMAGES_AT_ONCE)
    for start in range(0, len(files), size):
        names = []
        pixels = []
        for file in files[start : start + size]:
            try:
                pixels.append(framed_pixels(file, model._chosen.trial))
                names.append(file.encode(errors="replace").decode())
            except InputError as error:
                problems.append(str(error))
        lines = [
            (name, model.classes[label], float(f"{scores[label]:.6g}"))
            for name, scores in zip(names, model._predictor(pixels)[0] if pixels else [], strict=True)
            for label in np.argsort(-scores, stable=True)[:top]
        ]
        yield to_csv(pd.DataFrame(lines, columns=["image", "class", "score"])).partition("\n")[2]
