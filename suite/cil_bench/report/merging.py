"""Merges the reports of several output folders into one."""

from dataclasses import replace

import pandas as pd

from cil_bench.report.csv_tables import METHOD_COLUMNS, SEED_COLUMNS, Tables
from cil_bench.report.folder_rows import FolderRows
from cil_bench.report.merge_conflicts import refuse_conflicts
from cil_bench.report.study_report import Report
from cil_bench.store.folder import OutputFolder

_DIFFERING_RESULTS = "Two folders hold this same trial with different results. The first folder's is shown."


def merged_report(reports: list[Report], folders: list[OutputFolder]) -> Report:
    """Returns one report of all the folders' reports, or refuses them if their results cannot be compared."""
    results = _stacked([report.tables.results for report in reports])
    refuse_conflicts(results, folders)
    _note_differing_results(results)
    results = _each_seed_once(results)

    def merged(tables: list[pd.DataFrame], name_columns: list[str]) -> pd.DataFrame:
        """Stacks the tables, and keeps each seed's or method's lines only from the folder whose result is shown."""
        table = _stacked(tables)
        if len(table):
            origins = results[[*name_columns, "folder"]].drop_duplicates(name_columns)
            table = table.merge(origins)
        return table.drop(columns="folder")

    tables = Tables(
        results=results.drop(columns="folder").reset_index(drop=True),
        accuracy=merged([report.tables.accuracy for report in reports], SEED_COLUMNS),
        classes=merged([report.tables.classes for report in reports], SEED_COLUMNS),
        drift=merged([report.tables.drift for report in reports], SEED_COLUMNS),
        anytime=merged([report.tables.anytime for report in reports], SEED_COLUMNS),
        logged=merged([report.tables.logged for report in reports], SEED_COLUMNS),
        metrics=merged([report.tables.metrics for report in reports], SEED_COLUMNS),
    )
    search = merged([report.search for report in reports], METHOD_COLUMNS)
    sources = []
    for number, report in enumerate(reports):
        sources.append(_only_rows_in(results[results.folder == number], report.sources[0]))
    title = ", ".join(dict.fromkeys(report.title for report in reports))
    return Report(title, tables, search, sources)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Joins the folders' tables, with each line's `folder` as a number."""
    numbered = [table.assign(folder=number) for number, table in enumerate(tables)]
    # An empty table's columns have no types, and would spoil those of the others.
    filled = [table for table in numbered if len(table)]
    return pd.concat(filled if filled else numbered, ignore_index=True)


def _note_differing_results(results: pd.DataFrame) -> None:
    """Adds a note, in place, to each seed that has different results in two folders."""
    differs = results.groupby(SEED_COLUMNS).final_acc.transform("nunique") > 1
    notes = results.notes[differs].fillna("") + f" {_DIFFERING_RESULTS}"
    results.loc[differs, "notes"] = notes.str.strip()


def _each_seed_once(results: pd.DataFrame) -> pd.DataFrame:
    """Keeps the first finished result of each seed, or else its first."""
    finished_first = results.sort_values("status", key=lambda status: status != "finished", kind="stable")
    return finished_first.drop_duplicates(SEED_COLUMNS).sort_index()


def _only_rows_in(results: pd.DataFrame, source: FolderRows) -> FolderRows:
    names = set(results[SEED_COLUMNS].itertuples(index=False, name=None))
    return replace(source, rows=[row for row in source.rows if (row.setting, row.method, row.seed) in names])
