"""Leaderboards of made-up results."""

import json

import pandas as pd

from cil_bench.report.csv_tables import ACCURACY_COLUMNS, RESULT_COLUMNS, SEARCH_COLUMNS
from cil_leaderboard import Leaderboard, Pictures

DEFAULTS = {"setting": "s", "status": "finished", "track": "exemplar_free", "tuning": "-", "image_size": 32}
DEFAULTS |= {"backbone": "resnet32", "head": "linear", "reconstruction": False, "ours": False, "constant_maps": 0}
DEFAULTS |= {"stored_bytes": 100, "parameters": 100, "train_seconds": 1}


def board(*rows, **options):
    """Each row is a method, a seed, its final accuracy, and other columns."""
    named = [DEFAULTS | {"method": method, "seed": seed, "final_acc": acc} | extra for method, seed, acc, extra in rows]
    table = pd.DataFrame(named, columns=RESULT_COLUMNS)
    texts = ["precision", "device", "notes", "error", "dataset", "split"]
    return Leaderboard("title", table.astype(dict.fromkeys(texts, object)), **options)


def seeds_of(method, accuracies, extra=None):
    return [(method, seed, acc, extra or {}) for seed, acc in enumerate(accuracies)]


def swept(**values):
    """The columns of a setting of the matrix of the study s."""
    return {"setting": " ".join(["s", *(f"{k}={v}" for k, v in values.items())]), "swept": json.dumps(values)}


def pictures_of(found, **options):
    """Two tasks of two classes: all is right after the first, and the final accuracy holds after the second."""
    accuracy = [
        {"setting": row.setting, "method": row.method, "seed": row.seed, "step": step, "task": task, "classes": 2}
        | {"acc": 1.0 if step == 1 else row.final_acc}
        for contest in found.contests
        for row in contest.rows.query("status == 'finished'").itertuples()
        for step, task in [(1, 1), (2, 1), (2, 2)]
    ]
    return Pictures(pd.DataFrame(accuracy, columns=ACCURACY_COLUMNS), pd.DataFrame(columns=SEARCH_COLUMNS), **options)


def texts(found, *arguments, **options):
    return {name: content.decode() for name, content in found.files(*arguments, **options).items()}
