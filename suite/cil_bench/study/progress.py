"""Shows trials done, each running trial's task and epoch, and the time left."""

import threading
import time
from dataclasses import dataclass
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cil_bench.evaluation.metrics import summarise
from cil_bench.study.agenda import Agenda
from cil_bench.study.entrant import Entrant
from cil_bench.study.folder import Record
from cil_bench.study.jobs import Event, Job

_LOG_EVERY_SECONDS = 30
_MAX_LINES = 12


@dataclass
class _Running:
    title: str
    stage: str = ""
    share: float = 0.0
    """Of the whole trial."""
    is_training: bool = False


class Progress:
    """Redraws in a terminal. In a log it prints a line for each trial that ends, and its status now and then."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._live = Live(
            console=console, transient=True, refresh_per_second=1, redirect_stdout=False, redirect_stderr=False
        )
        self._lock = threading.RLock()
        self._running: dict[str, _Running] = {}
        self._totals: dict[Entrant, int] = {}
        self._open: dict[Entrant, set[str]] = {}
        self._unplanned: dict[Entrant, int] = {}
        self._trained = 0.0
        self._started = self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
            self._live.update(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self._live.stop()

    def __rich__(self) -> Text:
        with self._lock:
            return Text("\n".join([self.summary(), *(f"  {line}" for line in self._running_lines())]))

    def say(self, message: str) -> None:
        self.console.print(message, soft_wrap=True)

    def count(self, entrant: Entrant, agenda: Agenda) -> None:
        """Takes note of how many of an entrant's trials are still to come."""
        search, seeds = entrant.search, len(entrant.setting.streams)
        attempts = search.attempts if search else []
        keys = {trial.key for trial in entrant.trials if trial.key in agenda.waiting or trial.key in agenda.running}
        with self._lock:
            self._totals[entrant] = seeds + (search.size if search else 0)
            self._open[entrant] = keys | {attempt.trial.key for attempt in attempts if attempt.status == "pending"}
            self._unplanned[entrant] = search.size - len(attempts) + seeds if search and not search.has_ended else 0

    def start(self, job: Job, title: str) -> None:
        with self._lock:
            self._running[job.trial.key] = _Running(title)

    def update(self, job: Job, event: Event) -> None:
        tasks = len(job.trial.tasks)
        share = job.trial.work(event.task + event.epoch / max(event.epochs, 1)) / job.trial.work(tasks)
        with self._lock:
            running = self._running[job.trial.key]
            # Work that was resumed or shared says nothing about the speed.
            if running.is_training:
                self._trained += max(0.0, share - running.share)
            elif not self._trained:
                self._started = time.monotonic()
            running.share, running.is_training = share, running.is_training or event.steps is None
            running.stage = f"task {min(event.task + 1, tasks)}/{tasks}"
            running.stage += f", epoch {event.epoch}/{event.epochs}" if event.epochs else ""
        if not self.console.is_terminal and time.monotonic() - self._logged >= _LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            self.say(" | ".join([self.summary(), *self._running_lines()]))

    def interrupt(self, job: Job, reason: str) -> None:
        with self._lock:
            title = self._running.pop(job.trial.key).title
        self.say(f"{title}: its worker died ({reason}). Continuing from the last checkpoint.")

    def end(self, job: Job, record: Record) -> None:
        with self._lock:
            title = self._running.pop(job.trial.key).title
            if not record.is_finished and not record.failure:
                return
            for keys in self._open.values():
                keys.discard(job.trial.key)
        if record.failure:
            outcome = f"failed: {record.failure.cause}"
        else:
            accuracy = summarise([step.tasks for step in record.steps])["final_acc"]
            outcome = f"final {job.trial.scored_on} accuracy {accuracy:.3f}"
        self.say(f"[{self._done()}/{sum(self._totals.values())}] {title}: {outcome}")

    def summary(self) -> str:
        with self._lock:
            total, done = sum(self._totals.values()), self._done()
            left = total - done - sum(running.share for running in self._running.values())
            if self._trained < 0.02 or left <= 0:
                return f"{done}/{total} trials done"
            minutes, seconds = divmod(round(left * (time.monotonic() - self._started) / self._trained), 60)
            return f"{done}/{total} trials done, about {minutes // 60}:{minutes % 60:02}:{seconds:02} left"

    def _done(self) -> int:
        return sum(self._totals.values()) - sum(map(len, self._open.values())) - sum(self._unplanned.values())

    def _running_lines(self) -> list[str]:
        return [f"{running.title}: {running.stage}" for running in self._running.values() if running.stage][:_MAX_LINES]
