"""Rebuilds a leaderboard from the records of one or more output folders, as `cil-bench leaderboard` does."""

from collections.abc import Sequence
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.report.merging import merged_report
from cil_bench.report.study_report import Presentation, Report, write_reports
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest
from cil_bench.store.remote_folder import open_folder
from cil_leaderboard import Leaderboard


def rebuild_leaderboard(paths: Sequence[str | Path], out: Path | None, presentation: Presentation) -> Leaderboard:
    """Writes the folders' joint tables and leaderboard under `out`. Without `out`, one folder's own are rewritten."""
    folders = [open_folder(path) for path in paths]
    manifests = [folder.planned_manifest() for folder in folders]
    if out is None and len(folders) > 1:
        raise InputError("several folders need --out DIR, where their joint leaderboard will go.")
    if out and out.expanduser().is_file():
        raise InputError(f"--out {out} is a file. Name a folder.")
    reports = [whole_report(folder, manifest) for folder, manifest in zip(folders, manifests, strict=True)]

    if out is None:
        reports[0].check(presentation)
        leaderboard = write_reports(folders[0], manifests[0], presentation, reports[0])
        folders[0].send()
        return leaderboard

    report = merged_report(reports, folders)
    report.check(presentation)
    target = out.expanduser() / "leaderboard"
    report.write_tables(target)
    return report.write_leaderboard(target, presentation)


def whole_report(folder: OutputFolder, manifest: Manifest) -> Report:
    """Reads a folder's report, but refuses a folder that has lost records.

    The tables of such a folder would otherwise be overwritten with fewer results.
    """
    report = Report.read(folder, manifest)
    if lost := _lost_keys(folder, report):
        problem = f"{len(lost)} of its records, such as trials/{lost[0]}.json, are missing or damaged"
        raise InputError(f"{folder} is half-written: {problem}. Copy it again, or run its spec into it.")
    return report


def _lost_keys(folder: OutputFolder, report: Report) -> list[str]:
    """Returns the trials without a readable record that once had one: results.csv lists them, or their file exists."""
    results = report.tables.results
    # Only a record gives a row its split.
    without_record = results.key[results.split.isna()].dropna()
    if without_record.empty:
        return []
    results_csv = folder.path / "results.csv"
    last_written = results_csv.read_text("utf-8", "replace") if results_csv.exists() else ""
    return [key for key in without_record if key in last_written or folder.has_record_file(key)]
