"""Builds the MLflow runs that give the overview: a summary of each method's seeds, and the study's own run."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from cil_bench.base.hashing import digest
from cil_bench.report.analysis_figures import stored_figures
from cil_bench.report.folder_rows import FolderRows
from cil_bench.report.study_report import printed_plots
from cil_bench.spec.metrics import MetricDescription
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest, Record
from cil_bench.tracking.run_description import SUMMARY_PREFIX, Point, Run, milliseconds
from cil_bench.tracking.run_names import RunNames
from cil_bench.tracking.trial_runs import (
    MAX_TAG_LENGTH,
    origin_tags,
    parameters,
    plugin_metric_points,
    points,
    row_identity,
    search_run,
)
from cil_leaderboard import FILES, RANKABLE, Leaderboard
from cil_leaderboard.inputs.metrics import with_chance
from cil_leaderboard.tables.wording import caveats_in_words, marks_of

_RANKING_FILE = "leaderboard.json"
_MLFLOW_STATUS = {"finished": "FINISHED", "failed": "FAILED", "incomplete": "KILLED"}

# A line of the leaderboard's ranking, by column.
Line = dict[str, Any]


@dataclass(frozen=True)
class Summary:
    """A method's summary run, and what is needed to place it in the ranking.

    Attributes:
        run: The run, with the means over the method's seeds.
        children: The identities of the runs of its trials and of its search.
        colour: The method's colour in the leaderboard's plots.
        milliseconds: A seed's mean training time, which MLflow shows as the run's duration.
    """

    run: Run
    children: list[str]
    colour: str
    milliseconds: int


def summaries(folder: OutputFolder, manifest: Manifest, leaderboard: Leaderboard) -> Iterator[Summary]:
    """Yields a summary for each line of the ranking, in its order."""
    source = FolderRows(folder, manifest, manifest.rows)
    names = RunNames(manifest)
    for line in leaderboard.ranking.to_dict("records"):
        name = (line["setting"], line["method"])
        rows = source.rows_of[name]
        finished = [record for _, record in source.finished(rows)]
        # The mean of the surviving seeds would flatter a method in the sortable columns.
        metrics = _mean_points(finished, line, manifest.metrics) if line["status"] == "finished" else []
        params = parameters(finished[0].trial) if finished else {}
        params.pop("seed", None)

        # MLflow cannot change metrics or parameters, so other ones give another identity, and so a new run.
        key = digest([row.key for row in rows], metrics, params)
        identity = SUMMARY_PREFIX + digest(name, key)
        title = f"{names.of(*name)} {marks_of(line['reconstruction'], line['has_own_caveat'])}".rstrip()
        run = Run(identity, title, _MLFLOW_STATUS[line["status"]], _summary_tags(line, key), params, metrics)

        children = [row_identity(row) for row in rows]
        if candidates := source.candidates_of.get(name):
            children.append(search_run(candidates, names).identity)
        colour = names.colour(line["setting"], leaderboard.looks[line["method"]]["color"])
        duration = round(1000 * line["train_seconds"]) if finished else 0
        yield Summary(run, children, colour, duration)


def study_run(folder: OutputFolder, manifest: Manifest, leaderboard: Leaderboard) -> Run:
    """Returns the run whose artifacts are the leaderboard's files, the figures, and the ranking as a table."""
    pages = folder.path / "leaderboard"
    attachments: dict[Path, str | None] = {pages / name: None for name in FILES if (pages / name).exists()}
    for path in [*printed_plots(pages), *stored_figures(folder)]:
        attachments[path] = path.parent.name
    table = _ranking_as_json(leaderboard)
    checksums = [hashlib.sha256(path.read_bytes()).hexdigest() for path in attachments]
    tags = {
        "kind": "study",
        # A run is sent again only if its tags or metrics have changed, so this tag changes with the files.
        "files": digest(table, checksums),
        # MLflow's `log_table` would set this tag, but it would also append the rows again at every run.
        "mlflow.loggedArtifacts": json.dumps([{"path": _RANKING_FILE, "type": "table"}]),
    }
    return Run(
        identity="study",
        name=f"{manifest.name}, study",
        status="FINISHED",
        tags=tags,
        files={_RANKING_FILE: table},
        attachments=attachments,
        ended=milliseconds(time.time()),
    )


def _summary_tags(line: Line, key: str) -> dict[str, str]:
    """Returns a summary's tags. A new one must be listed in stored_runs.py too, or it would pass for the user's."""
    tags = {tag: str(line[tag]) for tag in ("setting", "backbone", "method", "track", "tuning")}
    tags |= {
        "kind": "summary",
        "key": key,
        "current": "true",
        "seeds": f"{line['seeds']} of {line['planned_seeds']}",
        "rank": "" if pd.isna(line["rank"]) else str(line["rank"]),
        "ranked_by": line["ranked_by"],
        "caveats": " ".join(caveats_in_words(line))[:MAX_TAG_LENGTH],
    }
    if line["memory"]:
        tags["memory"] = line["memory"]
    return tags | origin_tags(line["ours"], line["reconstruction"], line["trained_outside"])


def _mean_points(records: list[Record], line: Line, metrics: list[MetricDescription]) -> list[Point]:
    """Returns the seeds' mean scores after each task, and the final metrics with their intervals."""
    values_by_seed = defaultdict(list)
    for record in records:
        for point in [*points(record), *plugin_metric_points(record, metrics)]:
            # What goes by epoch is left out, because early stopping gives the seeds different epochs.
            if not point.name.startswith(("loss/", "logged/")):
                values_by_seed[point.name, point.step].append(point.value)

    ended = milliseconds(max(record.steps[-1].finished_at for record in records))
    added = [metric.name for metric in metrics]
    means = []
    for (name, after_task), values in values_by_seed.items():
        # The ranking has no value for a metric that some seed lacks, and the others' mean would pass for that of all.
        lacks_a_seed = name in line and pd.isna(line[name])
        if name in added:
            lacks_a_seed |= len(values) < len(records)
        if not lacks_a_seed:
            means.append(Point(name, fmean(values), ended, after_task))

    task_count = len(records[0].steps)
    for name in [*RANKABLE, *added]:
        interval = line[f"{name}_ci95"]
        if pd.notna(line[name]) and pd.notna(interval):
            means.append(Point(f"{name}_ci95", interval, ended, task_count))
    return means


def _ranking_as_json(leaderboard: Leaderboard) -> str:
    """Returns the ranking in the form that MLflow shows as a table, with the metric that ranks first."""
    metric = leaderboard.metric.column
    about_the_line = [
        "track",
        "memory",
        "setting",
        "ranked_by",
        "seeds",
        "status",
        "ours",
        "trained_outside",
        "caveats",
    ]
    others = [*RANKABLE, *leaderboard.added_metrics]
    columns = with_chance(["rank", "method", metric, f"{metric}_ci95", *about_the_line, *others])
    table = leaderboard.ranking[columns].dropna(axis=1, how="all")
    return table.to_json(orient="split", index=False, double_precision=4)
