"""Rebuilds a leaderboard from the records of one or more output folders."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cil_bench.errors import InputError
from cil_bench.study.folder import OutputFolder
from cil_bench.study.publisher import write_leaderboard, write_tables
from cil_bench.study.tables import result_tables
from cil_leaderboard import Leaderboard


def rebuild_leaderboard(paths: Sequence[Path], out: Path | None) -> Leaderboard:
    folders = [OutputFolder(path) for path in paths]
    manifests = [folder.manifest() for folder in folders]
    for folder, manifest in zip(folders, manifests, strict=True):
        if not manifest.rows:
            raise InputError(f"{folder.path} has no results: its run ended before any trial was planned.")
    if out is None:
        if len(folders) > 1:
            raise InputError("several folders need --out DIR, where their joint leaderboard will go.")
        return write_tables(folders[0], manifests[0])
    tables = [result_tables(folder, manifest.rows)[0] for folder, manifest in zip(folders, manifests, strict=True)]
    results = pd.concat(tables, ignore_index=True)
    for setting, rows in results.groupby("setting"):
        if rows.protocol.nunique() > 1:
            raise InputError(
                f"the folders mean different data or splits by '{setting}'. Give the specs their own names."
            )
    for (setting, method, seed), rows in results.groupby(["setting", "method", "seed"]):
        if rows.key.nunique() > 1:
            raise InputError(f"{setting}, {method}, seed {seed} has different settings in two folders. Relabel one.")
    results = results.sort_values("status", key=lambda status: status != "finished", kind="stable")
    results = results.drop_duplicates(["setting", "method", "seed"]).sort_index()
    leaderboard = Leaderboard(", ".join(dict.fromkeys(manifest.name for manifest in manifests)), results)
    write_leaderboard(leaderboard, out.expanduser())
    return leaderboard
