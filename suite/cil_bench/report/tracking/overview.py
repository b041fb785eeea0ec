"""The MLflow runs that give the overview: a summary of each method's seeds, and the study's own run."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import pandas as pd

from cil_bench.identity import digest
from cil_bench.report.figures import stored_figures
from cil_bench.report.tracking.runs import SUMMARY, Point, Run, origin_tags, points, row_identity
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record
from cil_leaderboard import FILES, RANKABLE

_TABLE = "leaderboard.json"
_TABLE_COLUMNS = ["rank", "method", "final_acc", "final_acc_ci95", "setting", "track", "seeds", "status", "ours"]


def summaries(
    folder: OutputFolder, manifest: Manifest, ranking: pd.DataFrame, now: int
) -> Iterator[tuple[Run, list[str]]]:
    """Each with the identities of its trials' runs.

    MLflow nests runs only while it sorts them by their start, so the summaries start in the order of the ranking. A
    start cannot be changed, so a new ranking gets new summaries.
    """
    standing = ranking[["setting", "method", "status", "seeds"]].to_json()
    edition = digest(standing, [row.key for row in manifest.rows])
    rows_of = defaultdict(list)
    for row in manifest.rows:
        rows_of[row.setting, row.method].append(row)
    for number, line in enumerate(ranking.to_dict("records"), 1):
        rows = rows_of[line["setting"], line["method"]]
        finished = [record for row in rows if (record := folder.record(row.key)) and record.is_finished]
        tags = {name: str(line[name]) for name in ("setting", "backbone", "method", "track", "tuning", "status")}
        tags |= {
            "kind": "summary",
            "seeds": f"{line['seeds']} of {line['planned_seeds']}",
            "rank": "" if pd.isna(line["rank"]) else str(line["rank"]),
        }
        tags |= origin_tags(line["ours"], line["reconstruction"])
        # The mean of the surviving seeds would flatter a method in the sortable columns.
        is_whole = line["status"] == "finished"
        status = "FINISHED" if is_whole else "FAILED" if line["status"] == "failed" else "KILLED"
        metrics = _means(finished, line) if is_whole else []
        identity, start = f"{SUMMARY}{edition}-{number}", now - number
        run = Run(identity, line["method"], status, tags, metrics=metrics, started=start, ended=start)
        yield run, [row_identity(row) for row in rows]


def study_run(folder: OutputFolder, manifest: Manifest, ranking: pd.DataFrame) -> Run:
    pages = folder.path / "leaderboard"
    attachments: dict[Any, str | None] = {pages / name: None for name in FILES if (pages / name).exists()}
    attachments |= {path: path.parent.name for path in [*sorted(pages.glob("plots/table-*")), *stored_figures(folder)]}
    columns = list(dict.fromkeys([*_TABLE_COLUMNS, *RANKABLE]))
    table = ranking[columns].dropna(axis=1, how="all").to_json(orient="split", index=False, double_precision=4)
    tags = {
        "kind": "study",
        "files": digest(table, [hashlib.sha256(path.read_bytes()).hexdigest() for path in attachments]),
        # What `log_table` would set. Calling it would append the rows again at every run.
        "mlflow.loggedArtifacts": json.dumps([{"path": _TABLE, "type": "table"}]),
    }
    return Run("study", f"{manifest.name}, study", "FINISHED", tags, files={_TABLE: table}, attachments=attachments)


def _means(records: list[Record], line: dict[str, Any]) -> list[Point]:
    """Curves by step and final metrics. Losses are left out, as early stopping gives seeds different epochs."""
    values = defaultdict(list)
    for record in records:
        for name, value, _, step in points(record, ""):
            if not name.startswith("loss/"):
                values[name, step].append(value)
    ended, last = int(1000 * max(record.steps[-1].finished_at for record in records)), len(records[0].steps)
    means = [(name, fmean(of_seeds), ended, step) for (name, step), of_seeds in values.items()]
    intervals = [f"{name}_ci95" for name in RANKABLE if not pd.isna(line[f"{name}_ci95"])]
    return means + [(name, line[name], ended, last) for name in intervals]
