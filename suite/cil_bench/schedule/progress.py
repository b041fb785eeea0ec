"""Shows trials done, each running trial's task and epoch, and the time left."""

import threading
import time
from dataclasses import dataclass
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cil_bench.evaluation.metrics import summarise
from cil_bench.schedule.agenda import Agenda
from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.spec.trial import Trial
from cil_bench.store.records import Record
from cil_bench.worker.jobs import Event, Job

_LOG_EVERY_SECONDS = 30
_MAX_LINES = 12


@dataclass
class _Running:
    title: str
    stage: str = ""
    training_since: float | None = None
    extracting_since: tuple[float, int] | None = None
    """The time, and the images that were done by then."""


class Progress:
    """Redraws in a terminal. In a log it prints a line for each trial that ends, and its status now and then."""

    def __init__(self, console: Console, shares_first_tasks: bool) -> None:
        self.console = console
        self.slots = 1
        """How many trials can run at once."""
        self._shares_first_tasks = shares_first_tasks
        self._live = Live(
            self, console=console, transient=True, refresh_per_second=1, redirect_stdout=False, redirect_stderr=False
        )
        self._lock = threading.RLock()
        self._running: dict[str, _Running] = {}
        self._totals: dict[MethodTrials, int] = {}
        self._open: dict[MethodTrials, dict[str, Trial]] = {}
        self._unplanned: dict[MethodTrials, int] = {}
        self._shares: dict[str, float] = {}
        """How far each started trial has come."""
        self._trained = self._training_seconds = 0.0
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self._live.stop()

    def __rich__(self) -> Text:
        with self._lock:
            return Text("\n".join([self.summary(), *(f"  {line}" for line in self._running_lines())]))

    def say(self, message: str) -> None:
        self.console.print(message, soft_wrap=True)

    def count(self, method: MethodTrials, agenda: Agenda) -> None:
        """Takes note of which of a method's trials are still to come."""
        search, seeds = method.search, len(method.setting.streams)
        attempts = search.attempts if search else []
        trials = [trial for trial in method.trials if trial.key in agenda.waiting or trial.key in agenda.running]
        trials += [attempt.trial for attempt in attempts if attempt.status == "pending"]
        with self._lock:
            self._totals[method] = seeds + (search.size if search else 0)
            self._open[method] = {trial.key: trial for trial in trials}
            self._unplanned[method] = search.size - len(attempts) + seeds if search and not search.has_ended else 0

    def start(self, job: Job, title: str) -> None:
        with self._lock:
            self._running[job.trial.key] = _Running(title)

    def update(self, job: Job, event: Event) -> None:
        now = time.monotonic()
        with self._lock:
            running = self._running[job.trial.key]
            is_news = bool(event.features_due) and running.extracting_since is None
            running.stage = _extraction(running, event, now) if event.features_due else self._training(job, event, now)
        if not self.console.is_terminal and (is_news or now - self._logged >= _LOG_EVERY_SECONDS):
            self._logged = now
            self.say(" | ".join([self.summary(), *self._running_lines()]))

    def _training(self, job: Job, event: Event, now: float) -> str:
        key, tasks, running = job.trial.key, len(job.trial.tasks), self._running[job.trial.key]
        share = _share(job.trial, event.task + event.epoch / max(event.epochs, 1))
        # Work that was resumed or shared says nothing about the speed.
        if running.training_since:
            self._trained += max(0.0, share - self._shares[key])
            self._training_seconds += now - running.training_since
        if running.training_since or event.steps is None:
            running.training_since = now
        self._shares[key] = share
        return f"task {min(event.task + 1, tasks)}/{tasks}" + f", epoch {event.epoch}/{event.epochs}" * bool(
            event.epochs
        )

    def interrupt(self, job: Job, reason: str | None) -> None:
        with self._lock:
            title = self._running.pop(job.trial.key).title
        if reason:
            self.say(f"{title}: {reason}. Continuing from the last checkpoint.")

    def end(self, job: Job, record: Record) -> None:
        with self._lock:
            title = self._running.pop(job.trial.key).title
            if not record.is_finished and not record.failure:
                return
            for trials in self._open.values():
                trials.pop(job.trial.key, None)
        if record.failure:
            outcome = f"failed: {record.failure.cause}"
        else:
            accuracy = summarise([step.tasks for step in record.steps])["final_acc"]
            outcome = f"final {job.trial.scored_on} accuracy {accuracy:.3f}"
        self.say(f"[{self._done()}/{sum(self._totals.values())}] {title}: {outcome}")

    def summary(self) -> str:
        with self._lock:
            done = f"{self._done()}/{sum(self._totals.values())} trials done"
            if not self._trained or not (left := self._shares_left()):
                return done
            trials_in_a_row = max(sum(left) / max(self.slots, 1), *left)
            return f"{done}, {_left(trials_in_a_row * self._training_seconds / self._trained)}"

    def _shares_left(self) -> list[float]:
        """Of each unfinished trial. A shared first task is counted once."""
        trials = {key: trial for trials in self._open.values() for key, trial in trials.items()}
        left, counted = [1.0] * sum(self._unplanned.values()), set()
        for key in sorted(trials, key=lambda key: key not in self._shares):
            first_task = trials[key].first_task_key
            is_free = self._shares_first_tasks and first_task in counted
            left.append(1 - self._shares.get(key, _share(trials[key], 1) if is_free else 0))
            counted.add(first_task)
        return left

    def _done(self) -> int:
        return sum(self._totals.values()) - sum(map(len, self._open.values())) - sum(self._unplanned.values())

    def _running_lines(self) -> list[str]:
        return [f"{running.title}: {running.stage}" for running in self._running.values() if running.stage][:_MAX_LINES]


def _share(trial: Trial, tasks_done: float) -> float:
    return trial.work(tasks_done) / trial.work(len(trial.tasks))


def _extraction(running: _Running, event: Event, now: float) -> str:
    """Its rate counts the images that other workers finish too."""
    done, due = event.features_done, event.features_due
    since, before = running.extracting_since or (now, done)
    # A second pass may follow, over the mirror images.
    running.extracting_since = (since, before) if done < due else None
    stage = f"features of {done:,}/{due:,} images"
    return f"{stage}, {_left((due - done) * (now - since) / (done - before))}" if done > before else stage


def _left(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"about {minutes // 60}:{minutes % 60:02}:{seconds:02} left"
