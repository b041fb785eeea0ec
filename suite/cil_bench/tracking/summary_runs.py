"""The MLflow runs that give the overview: a summary of each method's seeds, and the study's own run."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from cil_bench.base.hashing import digest
from cil_bench.report.analysis_figures import stored_figures
from cil_bench.report.folder_rows import Source
from cil_bench.report.study_report import printed_plots
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record
from cil_bench.tracking.trial_runs import (
    SUMMARY,
    Point,
    Run,
    origin_tags,
    parameters,
    points,
    row_identity,
    search_run,
)
from cil_leaderboard import FILES, RANKABLE, Leaderboard
from cil_leaderboard.inputs.metrics import with_chance

_TABLE = "leaderboard.json"


@dataclass(frozen=True)
class Summary:
    run: Run
    children: list[str]
    """The identities of its trials and its search."""
    colour: str
    milliseconds: int
    """A seed's mean training time."""


def summaries(folder: OutputFolder, manifest: Manifest, leaderboard: Leaderboard) -> Iterator[Summary]:
    """In the order of the ranking."""
    source = Source(folder, manifest, manifest.rows)
    for line in leaderboard.ranking.to_dict("records"):
        name = line["setting"], line["method"]
        rows = source.rows_of[name]
        search = source.candidates_of.get(name)
        finished = [record for _, record in source.finished(rows)]
        # The mean of the surviving seeds would flatter a method in the sortable columns.
        is_whole = line["status"] == "finished"
        metrics = _means(finished, line) if is_whole else []
        params = (
            {key: value for key, value in parameters(finished[0].trial).items() if key != "seed"} if finished else {}
        )
        # What MLflow cannot change.
        key = digest([row.key for row in rows], metrics, params)
        tags = {tag: str(line[tag]) for tag in ("setting", "backbone", "method", "track", "tuning", "status")}
        tags |= {
            "kind": "summary",
            "key": key,
            "current": "true",
            "seeds": f"{line['seeds']} of {line['planned_seeds']}",
            "rank": "" if pd.isna(line["rank"]) else str(line["rank"]),
            "ranked_by": leaderboard.metric.column,
        }
        if line["memory"]:
            tags["memory"] = line["memory"]
        tags |= origin_tags(line["ours"], line["reconstruction"])
        status = "FINISHED" if is_whole else "FAILED" if line["status"] == "failed" else "KILLED"
        yield Summary(
            Run(SUMMARY + digest(name, key), line["method"], status, tags, params, metrics),
            [*map(row_identity, rows), *([search_run(search).identity] if search else [])],
            leaderboard.looks[line["method"]]["color"],
            round(1000 * line["train_seconds"]) if finished else 0,
        )


def study_run(folder: OutputFolder, manifest: Manifest, leaderboard: Leaderboard) -> Run:
    pages = folder.path / "leaderboard"
    metric = leaderboard.metric.column
    attachments: dict[Any, str | None] = {pages / name: None for name in FILES if (pages / name).exists()}
    attachments |= {path: path.parent.name for path in [*printed_plots(pages), *stored_figures(folder)]}
    about = ["track", "memory", "setting", "ranked_by", "seeds", "status", "ours"]
    shown = leaderboard.ranking[with_chance(["rank", "method", metric, f"{metric}_ci95", *about, *RANKABLE])]
    table = shown.dropna(axis=1, how="all").to_json(orient="split", index=False, double_precision=4)
    tags = {
        "kind": "study",
        "files": digest(table, [hashlib.sha256(path.read_bytes()).hexdigest() for path in attachments]),
        # What `log_table` would set. Calling it would append the rows again at every run.
        "mlflow.loggedArtifacts": json.dumps([{"path": _TABLE, "type": "table"}]),
    }
    name = f"{manifest.name}, study"
    now = int(1000 * time.time())
    return Run("study", name, "FINISHED", tags, files={_TABLE: table}, attachments=attachments, ended=now)


def _means(records: list[Record], line: dict[str, Any]) -> list[Point]:
    """Curves by step and final metrics. Losses are left out, as early stopping gives seeds different epochs."""
    values = defaultdict(list)
    for record in records:
        for name, value, _, step in points(record, ""):
            if not name.startswith("loss/"):
                values[name, step].append(value)
    ended = int(1000 * max(record.steps[-1].finished_at for record in records))
    last = len(records[0].steps)
    # A seed may lack a measure, and a mean of the other seeds would pass for that of all.
    shared = {at: of_seeds for at, of_seeds in values.items() if at[0] not in line or not pd.isna(line[at[0]])}
    means = [(name, fmean(of_seeds), ended, step) for (name, step), of_seeds in shared.items()]
    intervals = [f"{name}_ci95" for name in RANKABLE if not pd.isna(line[name] + line[f"{name}_ci95"])]
    return means + [(name, line[name], ended, last) for name in intervals]
