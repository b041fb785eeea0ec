"""`cil-bench status`: what is finished, running, waiting or failed, and why. It only reads."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from rich.console import Console
from rich.table import Column, Table

from cil_bench.base.errors import InputError
from cil_bench.base.wording import clock_time, counted
from cil_bench.evaluation.metrics import as_ranked, summarise
from cil_bench.store.activity import Heartbeat, SearchState, last_heartbeat
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Record, Row

State = Literal["finished", "running", "waiting", "failed"]
StudyState = Literal["finished", "running", "stopped", "failed"]
# A setting's name and a method's label.
_MethodName = tuple[str, str]


@dataclass(frozen=True)
class TrialStatus:
    """How far one seed of one method has come.

    `reason` says what it is doing, waits for, or failed of. `frames` are those of the method's own code at its failure.
    """

    setting: str
    method: str
    seed: int
    status: State
    reason: str | None
    tasks_done: int
    final_acc: float | None
    frames: str | None


@dataclass(frozen=True)
class SearchTrialStatus:
    """How far one trial of a method's search has come. `trial` is its number in that search."""

    setting: str
    method: str
    trial: int
    status: State
    reason: str | None
    tasks_done: int
    validation_score: float | None
    frames: str | None


@dataclass(frozen=True)
class StudyStatus:
    """How far a whole study has come. Its fields are the keys of `status --json`."""

    name: str
    status: StudyState
    reason: str
    seconds_left: float | None
    counts: dict[State, int]
    trials: list[TrialStatus]
    search_trials: list[SearchTrialStatus]


def study_status(folder: OutputFolder) -> StudyStatus:
    """Returns the study's status, from the folder's records and from the heartbeat that a run writes."""
    if not folder.path.exists():
        raise InputError(f"{folder} is not a folder. Name a run's --out, which appears once its images are decoded.")
    heartbeat = last_heartbeat(folder)
    manifest = folder.manifest()
    live = heartbeat.activity if heartbeat and heartbeat.is_alive else None
    reader = _StatusReader(folder, live.stages if live else None)
    searches = _searches(manifest, heartbeat)
    trials = [reader.trial(row, searches.get((row.setting, row.method))) for row in manifest.rows]
    tally = Counter(trial.status for trial in trials)
    counts: dict[State, int] = {state: tally[state] for state in get_args(State)}
    search_trials = []
    for search in searches.values():
        search_trials += [reader.search_trial(candidate) for candidate in search.candidates]
    seconds_left = live.seconds_left if live else None
    status, reason = _study_state(counts, heartbeat, is_live=live is not None)
    return StudyStatus(manifest.name, status, reason, seconds_left, counts, trials, search_trials)


def _study_state(counts: dict[State, int], heartbeat: Heartbeat | None, is_live: bool) -> tuple[StudyState, str]:
    """Returns the state of the whole study, and a sentence that explains it. A run that ends removes its heartbeat."""
    is_open = counts["waiting"] + counts["running"] > 0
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


def _searches(manifest: Manifest, heartbeat: Heartbeat | None) -> dict[_MethodName, SearchState]:
    """Returns the state of each method's search. The heartbeat's is preferred, since the manifest lags behind a run."""
    stored: dict[_MethodName, list[Candidate]] = defaultdict(list)
    for candidate in manifest.candidates:
        stored[candidate.setting, candidate.method].append(candidate)
    searches = {}
    for (setting, method), candidates in stored.items():
        search = SearchState(setting=setting, method=method, candidates=candidates, keys={}, failure=None)
        searches[setting, method] = search
    if heartbeat:
        for search in heartbeat.activity.searches:
            searches[search.setting, search.method] = search
    return searches


@dataclass(frozen=True)
class _StatusReader:
    """Reads each trial's status from its record.

    `stages` says what each running trial is doing, by its key. It is `None` if no run is under way.
    """

    folder: OutputFolder
    stages: dict[str, str] | None

    def trial(self, row: Row, search: SearchState | None) -> TrialStatus:
        """Returns the status of a row's trial. If its method has a search, the trial waits for that to end."""
        key = row.key
        if search and not key:
            key = search.keys.get(row.seed)
        record = self.folder.record(key)
        status, reason = self._state(key, record)
        if row.search_failure:
            status = "failed"
            reason = row.search_failure
        elif search and search.failure:
            status = "failed"
            reason = search.failure
        elif search and not key:
            ended = sum(candidate.status != "pending" for candidate in search.candidates)
            reason = f"for its search, of which {counted(ended, 'trial has', 'trials have')} ended"
        evaluations = [evaluation.tasks for evaluation in record.steps] if record else []
        accuracy = summarise(evaluations)["final_acc"] if status == "finished" else None
        return TrialStatus(
            row.setting, row.method, row.seed, status, reason, len(evaluations), accuracy, _frames(record)
        )

    def search_trial(self, candidate: Candidate) -> SearchTrialStatus:
        """Returns a search trial's status. One that the search has stopped early counts as finished."""
        record = self.folder.record(candidate.key)
        status, reason = self._state(candidate.key, record)
        if candidate.status == "stopped":
            status = "finished"
            reason = f"stopped after task {candidate.tasks}, as others were ahead"
        return SearchTrialStatus(
            setting=candidate.setting,
            method=candidate.method,
            trial=candidate.trial,
            status=status,
            reason=reason,
            tasks_done=len(record.steps) if record else 0,
            validation_score=candidate.validation_score,
            frames=_frames(record),
        )

    def _state(self, key: str | None, record: Record | None) -> tuple[State, str | None]:
        """Returns the state of the trial with this key, and the reason for it."""
        if record and record.is_finished:
            return "finished", None
        if record and record.failure:
            return "failed", record.failure.cause
        if self.stages and key in self.stages:
            return "running", self.stages[key]
        reason = "for the next run" if self.stages is None else "for its turn"
        if record and record.steps:
            reason += f"; {len(record.steps)} of {len(record.trial.tasks)} tasks are done"
        return "waiting", reason


def _frames(record: Record | None) -> str | None:
    if record and record.failure and record.failure.frames:
        return record.failure.frames
    return None


def print_status(study: StudyStatus, console: Console) -> None:
    """Prints the study's state, and a table of its trials."""
    tally = ", ".join(f"{count} {state}" for state, count in study.counts.items())
    left = f"; about {clock_time(study.seconds_left)} left" if study.seconds_left else ""
    console.print(f"{study.name or 'The study'}: {tally}{left}", style="bold", soft_wrap=True)
    console.print(study.reason, soft_wrap=True)
    lines_by_method = _table_lines(study)
    if not lines_by_method:
        return
    has_settings = len({setting for setting, _ in lines_by_method}) > 1
    headers = ["Method", "Trial", "Status", ""]
    if has_settings:
        headers.insert(0, "Setting")
    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for (setting, method), lines in lines_by_method.items():
        names = [setting, method] if has_settings else [method]
        for cells in lines:
            table.add_row(*names, *cells)
    console.print("", table)
    _print_frames(study, console)


def _print_frames(study: StudyStatus, console: Console) -> None:
    """Prints where in their own code methods have failed. Each place stands once, though it fails every seed."""
    trials: list[TrialStatus | SearchTrialStatus] = [*study.search_trials, *study.trials]
    failures = dict.fromkeys((trial.method, trial.frames, trial.reason) for trial in trials if trial.frames)
    for method, frames, reason in failures:
        console.print(f"\n{method} failed here:\n{frames}\n{reason}", soft_wrap=True)


def _table_lines(study: StudyStatus) -> dict[_MethodName, list[list[str]]]:
    """Returns each method's lines of the table: its search trials that run or have failed, and then its seeds."""
    lines: dict[_MethodName, list[list[str]]] = {(trial.setting, trial.method): [] for trial in study.trials}
    for searched in study.search_trials:
        if searched.status in ("running", "failed"):
            cells = [f"search trial {searched.trial}", searched.status, searched.reason or ""]
            lines.setdefault((searched.setting, searched.method), []).append(cells)
    for trial in study.trials:
        detail = trial.reason if trial.final_acc is None else f"final accuracy {as_ranked(trial.final_acc)}"
        lines[trial.setting, trial.method].append([f"seed {trial.seed}", trial.status, detail or ""])
    return lines
