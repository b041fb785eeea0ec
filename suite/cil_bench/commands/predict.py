"""`cil-bench predict`: from files and folders of images to lines of CSV."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cil_bench.base.errors import InputError
from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.data.sources.folder import images_under

if TYPE_CHECKING:
    from cil_bench.predicting.predictor import Predictor

_COLUMNS = ["image", "class", "score"]
_MOST_IMAGES_AT_ONCE = 256


def image_files(paths: Sequence[Path], say: Callable[[str], None]) -> list[str]:
    """Returns the image files that `paths` name. A folder stands for the images in it, at any depth."""
    files: list[str] = []
    skipped: list[str] = []
    for path in map(Path.expanduser, paths):
        if not path.exists():
            raise InputError(f"there is no image file or folder {path}.")
        found = list(images_under(path, skipped)) if path.is_dir() else [str(path)]
        if not found:
            raise InputError(f"{path} holds no images that can be read.")
        files += found
    if skipped:
        left_out = f"Left out, as in a format that is not read: {counted(len(skipped), 'file')}."
        say(f"Warning: {DataWarning(left_out, skipped)}")
    return files


def predictions_as_csv(predictor: "Predictor", files: Sequence[str], top: int, problems: list[str]) -> Iterator[str]:
    """Yields the CSV's header, and then the lines for each batch of files, with each file's `top` best classes.

    A file that cannot be read is named in `problems`, and does not hold up the others.
    """
    # These are slow to import, and a wrong path should be refused at once.
    import numpy as np
    import pandas as pd

    from cil_bench.predicting.pixels import framed_pixels
    from cil_leaderboard import to_csv

    yield ",".join(_COLUMNS) + "\n"
    class_names = predictor.trial.class_names
    batch_size = min(predictor.batch_size, _MOST_IMAGES_AT_ONCE)
    for start in range(0, len(files), batch_size):
        names = []
        pixels = []
        for file in files[start : start + batch_size]:
            try:
                pixels.append(framed_pixels(file, predictor.trial))
                # A file's name may hold bytes that are not UTF-8, and so cannot be printed.
                names.append(file.encode(errors="replace").decode())
            except InputError as error:
                problems.append(str(error))
        if not pixels:
            continue
        lines = []
        for name, scores in zip(names, predictor.predict_batch(pixels).scores, strict=True):
            best_labels = np.argsort(-scores, stable=True)[:top]
            lines += [(name, class_names[label], float(f"{scores[label]:.6g}")) for label in best_labels]
        _header, _, body = to_csv(pd.DataFrame(lines, columns=_COLUMNS)).partition("\n")
        yield body
