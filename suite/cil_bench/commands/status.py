"""`cil-bench status`: what is finished, running, waiting or failed, and why. It only reads."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from rich.console import Console
from rich.table import Column, Table

from cil_bench.base.durations import clock_time
from cil_bench.base.errors import InputError
from cil_bench.base.warnings import counted
from cil_bench.evaluation.metrics import as_ranked, summarise
from cil_bench.store.activity import Heartbeat, SearchState, last_heartbeat
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Record, Row

State = Literal["finished", "running", "waiting", "failed"]


@dataclass(frozen=True)
class TrialStatus:
    setting: str
    method: str
    seed: int
    status: State
    reason: str | None
    tasks_done: int
    final_acc: float | None


@dataclass(frozen=True)
class SearchTrialStatus:
    setting: str
    method: str
    trial: int
    status: State
    reason: str | None
    tasks_done: int
    validation_score: float | None


@dataclass(frozen=True)
class StudyStatus:
    """Its fields are the keys of `status --json`."""

    name: str
    status: Literal["finished", "running", "stopped", "failed"]
    reason: str
    seconds_left: float | None
    counts: dict[State, int]
    trials: list[TrialStatus]
    search_trials: list[SearchTrialStatus]


def study_status(folder: OutputFolder) -> StudyStatus:
    if not folder.path.exists():
        raise InputError(f"{folder} is not a folder. Name a run's --out, which appears once its images are decoded.")
    heartbeat = last_heartbeat(folder)
    manifest = folder.manifest()
    live = heartbeat.activity if heartbeat and heartbeat.is_alive else None
    reader = _Reader(folder, live.stages if live else None)
    searches = _searches(manifest, heartbeat)
    trials = [reader.trial(row, searches.get((row.setting, row.method))) for row in manifest.rows]
    tally = Counter(trial.status for trial in trials)
    counts: dict[State, int] = {state: tally[state] for state in get_args(State)}
    candidates = [reader.search_trial(candidate) for search in searches.values() for candidate in search.candidates]
    seconds_left = live.seconds_left if live else None
    return StudyStatus(
        manifest.name, *_verdict(counts, heartbeat, bool(live)), seconds_left, counts, trials, candidates
    )


def _verdict(
    counts: dict[State, int], heartbeat: Heartbeat | None, is_live: bool
) -> tuple[Literal["finished", "running", "stopped", "failed"], str]:
    is_open = counts["waiting"] or counts["running"]
    again = "Run its spec again to"
    if heartbeat and is_live:
        doing = "is under way" if is_open else "is writing its reports"
        return "running", f"A run {doing} on {heartbeat.host}, as process {heartbeat.pid}."
    if heartbeat:
        when = datetime.fromtimestamp(heartbeat.written_at).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
        return "stopped", f"The run on {heartbeat.host} was killed or hangs: it last wrote at {when}. {again} continue."
    if not any(counts.values()):
        return "stopped", "No trial is planned yet. A run is starting, or ended before it could."
    if is_open:
        return "stopped", f"No run is under way. {again} continue."
    if counts["failed"]:
        return "failed", f"{again} retry what failed."
    return "finished", "Everything has finished."


def _searches(manifest: Manifest, heartbeat: Heartbeat | None) -> dict[tuple[str, str], SearchState]:
    stored = defaultdict(list)
    for candidate in manifest.candidates:
        stored[candidate.setting, candidate.method].append(candidate)
    return {
        (setting, method): SearchState(setting=setting, method=method, candidates=candidates, keys={}, failure=None)
        for (setting, method), candidates in stored.items()
    } | {(search.setting, search.method): search for search in (heartbeat.activity.searches if heartbeat else [])}


@dataclass(frozen=True)
class _Reader:
    folder: OutputFolder
    stages: dict[str, str] | None
    """`None` if no run is under way."""

    def trial(self, row: Row, search: SearchState | None) -> TrialStatus:
        key = row.key or (search.keys.get(row.seed) if search else None)
        record = self.folder.record(key)
        status, reason = self._state(key, record)
        if failure := row.search_failure or (search and search.failure):
            status = "failed"
            reason = failure
        elif search and not key:
            ended = sum(candidate.status != "pending" for candidate in search.candidates)
            reason = f"for its search, of which {counted(ended, 'trial has', 'trials have')} ended"
        steps = [step.tasks for step in record.steps] if record else []
        accuracy = summarise(steps)["final_acc"] if status == "finished" else None
        return TrialStatus(row.setting, row.method, row.seed, status, reason, len(steps), accuracy)

    def search_trial(self, candidate: Candidate) -> SearchTrialStatus:
        record = self.folder.record(candidate.key)
        status, reason = self._state(candidate.key, record)
        if candidate.status == "stopped":
            status = "finished"
            reason = f"stopped after task {candidate.tasks}, as others were ahead"
        name = (candidate.setting, candidate.method, candidate.trial)
        done = len(record.steps) if record else 0
        return SearchTrialStatus(*name, status, reason, done, candidate.validation_score)

    def _state(self, key: str | None, record: Record | None) -> tuple[State, str | None]:
        if record and record.is_finished:
            return "finished", None
        if record and record.failure:
            return "failed", record.failure.cause
        if self.stages and key in self.stages:
            return "running", self.stages[key]
        so_far = f"; {len(record.steps)} of {len(record.trial.tasks)} tasks are done" if record and record.steps else ""
        return "waiting", ("for the next run" if self.stages is None else "for its turn") + so_far


def print_status(study: StudyStatus, console: Console) -> None:
    """Of the search trials, it shows those that run or have failed."""
    tally = ", ".join(f"{count} {state}" for state, count in study.counts.items())
    left = f"; about {clock_time(study.seconds_left)} left" if study.seconds_left else ""
    console.print(f"{study.name or 'The study'}: {tally}{left}", style="bold", soft_wrap=True)
    console.print(study.reason, soft_wrap=True)
    lines: dict[tuple[str, str], list[tuple[str, ...]]] = {(t.setting, t.method): [] for t in study.trials}
    for entry in study.search_trials:
        if entry.status in ("running", "failed"):
            line = f"search trial {entry.trial}", entry.status, entry.reason or ""
            lines.setdefault((entry.setting, entry.method), []).append(line)
    for trial in study.trials:
        detail = trial.reason if trial.final_acc is None else f"final accuracy {as_ranked(trial.final_acc)}"
        lines[trial.setting, trial.method].append((f"seed {trial.seed}", trial.status, detail or ""))
    headers = ["Setting"] * (len({setting for setting, _ in lines}) > 1) + ["Method", "Trial", "Status", ""]
    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for name, of_method in lines.items():
        for cells in of_method:
            table.add_row(*(*name, *cells)[-len(headers) :])
    if lines:
        console.print("", table)
