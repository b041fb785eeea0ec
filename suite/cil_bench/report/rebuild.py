"""Rebuilds a leaderboard from the records of one or more output folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cil_bench.base.errors import InputError
from cil_bench.report.csv_tables import NAME, Tables
from cil_bench.report.folder_rows import Source
from cil_bench.report.merge_conflicts import refuse_conflicts
from cil_bench.report.study_report import Presentation, Report, write_reports
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest
from cil_bench.store.remote_folder import open_folder
from cil_leaderboard import Leaderboard

_RERUN = "Two folders hold this same trial with different results. The first folder's is shown."


def rebuild_leaderboard(paths: Sequence[str | Path], out: Path | None, presentation: Presentation) -> Leaderboard:
    folders = [open_folder(path) for path in paths]
    manifests = [folder.planned_manifest() for folder in folders]
    if out is None and len(folders) > 1:
        raise InputError("several folders need --out DIR, where their joint leaderboard will go.")
    if out and out.expanduser().is_file():
        raise InputError(f"--out {out} is a file. Name a folder.")
    studies = [whole_report(*study) for study in zip(folders, manifests, strict=True)]
    report = studies[0] if out is None else _merged(studies, folders)
    presentation.check_columns(report.tables.results)
    if out is None:
        leaderboard = write_reports(folders[0], manifests[0], presentation, report)
        folders[0].send()
        return leaderboard
    target = out.expanduser() / "leaderboard"
    report.write_tables(target)
    return report.write_leaderboard(target, presentation)


def whole_report(folder: OutputFolder, manifest: Manifest) -> Report:
    """Refuses a folder that has lost records, whose tables would otherwise be overwritten with fewer results."""
    report = Report.read(folder, manifest)
    results = report.tables.results
    table = folder.path / "results.csv"
    absent = results.key[results.split.isna()].dropna()
    once_listed = table.read_text("utf-8", "replace") if len(absent) and table.exists() else ""
    if lost := [key for key in absent if key in once_listed or folder.has_record_file(key)]:
        problem = f"{len(lost)} of its records, such as trials/{lost[0]}.json, are missing or damaged"
        raise InputError(f"{folder} is half-written: {problem}. Copy it again, or run its spec into it.")
    return report


def _merged(studies: list[Report], folders: list[OutputFolder]) -> Report:
    def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
        numbered = [table.assign(folder=number) for number, table in enumerate(tables)]
        return pd.concat([table for table in numbered if len(table)] or numbered, ignore_index=True)

    def kept(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        """Only the lines from the folder whose result was kept."""
        origins = results[[*keys, "folder"]].drop_duplicates(keys)
        return (table.merge(origins) if len(table) else table).drop(columns="folder")

    results = stacked([study.tables.results for study in studies])
    refuse_conflicts(results, folders)
    is_rerun = results.groupby(NAME).final_acc.transform("nunique") > 1
    results.loc[is_rerun, "notes"] = (results.notes[is_rerun].fillna("") + f" {_RERUN}").str.strip()
    results = results.sort_values("status", key=lambda status: status != "finished", kind="stable")
    results = results.drop_duplicates(NAME).sort_index()
    details = {
        name: kept(stacked([getattr(study.tables, name) for study in studies]), NAME)
        for name in ("accuracy", "classes", "drift")
    }
    return Report(
        ", ".join(dict.fromkeys(study.title for study in studies)),
        Tables(results.drop(columns="folder").reset_index(drop=True), **details),
        kept(stacked([study.search for study in studies]), NAME[:2]),
        [_kept_rows(study.sources[0], results[results.folder == number]) for number, study in enumerate(studies)],
    )


def _kept_rows(source: Source, results: pd.DataFrame) -> Source:
    names = set(results[NAME].itertuples(index=False, name=None))
    return replace(source, rows=[row for row in source.rows if (row.setting, row.method, row.seed) in names])
