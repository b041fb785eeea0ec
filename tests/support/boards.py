"""Leaderboards of made-up results."""

import pandas as pd

from cil_bench.report.tables import RESULT_COLUMNS
from cil_leaderboard import Leaderboard

DEFAULTS = {"setting": "s", "status": "finished", "track": "exemplar_free", "tuning": "-", "image_size": 32}
DEFAULTS |= {"backbone": "resnet32", "head": "linear", "reconstruction": False, "ours": False, "constant_maps": 0}


def board(*rows, **options):
    """Each row is a method, a seed, its final accuracy, and other columns."""
    named = [DEFAULTS | {"method": method, "seed": seed, "final_acc": acc} | extra for method, seed, acc, extra in rows]
    table = pd.DataFrame(named, columns=RESULT_COLUMNS)
    texts = ["precision", "device", "notes", "error", "dataset", "split"]
    return Leaderboard("title", table.astype(dict.fromkeys(texts, object)), **options)


def seeds_of(method, accuracies, extra=None):
    return [(method, seed, acc, extra or {}) for seed, acc in enumerate(accuracies)]
